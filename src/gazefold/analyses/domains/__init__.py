"""Face photographs across domains: domain shift, ensembles by domain, and accuracy by sex and age."""
