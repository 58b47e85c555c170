"""The statistical literature that generated methods texts cite."""

from collections.abc import Iterable

# By in-text citation.
REFERENCES = {
    "Clopper & Pearson, 1934": "Clopper, C. J., & Pearson, E. S. (1934). The use of confidence or fiducial "
    "limits illustrated in the case of the binomial. Biometrika, 26, 404–413.",
    "Efron & Tibshirani, 1993": "Efron, B., & Tibshirani, R. J. (1993). An introduction to the bootstrap. "
    "Chapman & Hall.",
    "Hanley & McNeil, 1982": "Hanley, J. A., & McNeil, B. J. (1982). The meaning and use of the area under a "
    "receiver operating characteristic (ROC) curve. Radiology, 143, 29–36.",
    "Hemerik et al., 2020": "Hemerik, J., Goeman, J. J., & Finos, L. (2020). Robust testing in generalized "
    "linear models by sign flipping score contributions. Journal of the Royal Statistical Society: Series B, "
    "82, 841–864.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian "
    "Journal of Statistics, 6, 65–70.",
    "Li et al., 2018": "Li, F., Morgan, K. L., & Zaslavsky, A. M. (2018). Balancing covariates via "
    "propensity score weighting. Journal of the American Statistical Association, 113, 390–400.",
    "Maris & Oostenveld, 2007": "Maris, E., & Oostenveld, R. (2007). Nonparametric statistical testing of "
    "EEG- and MEG-data. Journal of Neuroscience Methods, 164, 177–190.",
    "McNemar, 1947": "McNemar, Q. (1947). Note on the sampling error of the difference between correlated "
    "proportions or percentages. Psychometrika, 12, 153–157.",
    "Ojala & Garriga, 2010": "Ojala, M., & Garriga, G. C. (2010). Permutation tests for studying classifier "
    "performance. Journal of Machine Learning Research, 11, 1833–1863.",
    "Pustejovsky & Tipton, 2018": "Pustejovsky, J. E., & Tipton, E. (2018). Small-sample methods for "
    "cluster-robust variance estimation and hypothesis testing in fixed effects models. Journal of Business "
    "& Economic Statistics, 36, 672–683.",
    "Salvucci & Goldberg, 2000": "Salvucci, D. D., & Goldberg, J. H. (2000). Identifying fixations and "
    "saccades in eye-tracking protocols. Proceedings of the 2000 Symposium on Eye Tracking Research & "
    "Applications, 71–78.",
    "Satterthwaite, 1946": "Satterthwaite, F. E. (1946). An approximate distribution of estimates of "
    "variance components. Biometrics Bulletin, 2, 110–114.",
    "Shaw et al., 2025": "Shaw, K. A., Williams, S., Patrick, M. E., et al. (2025). Prevalence and early "
    "identification of autism spectrum disorder among children aged 4 and 8 years: Autism and Developmental "
    "Disabilities Monitoring Network, 16 sites, United States, 2022. MMWR Surveillance Summaries, "
    "74(2), 1–22.",
    "Shrout & Fleiss, 1979": "Shrout, P. E., & Fleiss, J. L. (1979). Intraclass correlations: Uses in "
    "assessing rater reliability. Psychological Bulletin, 86, 420–428.",
    "Spisak, 2022": "Spisak, T. (2022). Statistical quantification of confounding bias in machine learning "
    "models. GigaScience, 11, giac082.",
    "Zeidan et al., 2022": "Zeidan, J., Fombonne, E., Scorah, J., et al. (2022). Global prevalence of "
    "autism: A systematic review update. Autism Research, 15, 778–790.",
}


def find_cited_references(paragraphs: Iterable[str]) -> list[str]:
    """Return the sorted references whose citations occur in `paragraphs`."""
    text = " ".join(paragraphs)
    return sorted(reference for citation, reference in REFERENCES.items() if citation in text)
