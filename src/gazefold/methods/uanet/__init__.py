"""ASD-UANet: ensembles of networks trained on the face photographs of each domain."""
