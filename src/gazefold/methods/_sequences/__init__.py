"""Components shared by the methods that classify one fixation sequence per trial."""
