"""What the paragraphs for a paper share: lists in words, and the works that they cite."""

from collections.abc import Iterable
from unicodedata import normalize

# By how a paragraph cites them.
_WORKS = {
    "Blei et al., 2003": "Blei, D. M., Ng, A. Y., & Jordan, M. I. (2003). Latent Dirichlet allocation. "
    "Journal of Machine Learning Research, 3, 993-1022.",
    "Hoffman et al., 2010": "Hoffman, M. D., Blei, D. M., & Bach, F. (2010). Online learning for latent "
    "Dirichlet allocation. Advances in Neural Information Processing Systems, 23.",
    "Teh et al., 2006": "Teh, Y. W., Jordan, M. I., Beal, M. J., & Blei, D. M. (2006). Hierarchical "
    "Dirichlet processes. Journal of the American Statistical Association, 101(476), 1566-1581.",
    "Bryant & Sudderth, 2012": "Bryant, M., & Sudderth, E. B. (2012). Truly nonparametric online "
    "variational inference for hierarchical Dirichlet processes. Advances in Neural Information "
    "Processing Systems, 25.",
    "Deerwester et al., 1990": "Deerwester, S., Dumais, S. T., Furnas, G. W., Landauer, T. K., & "
    "Harshman, R. (1990). Indexing by latent semantic analysis. Journal of the American Society for "
    "Information Science, 41(6), 391-407.",
    "Hotelling, 1933": "Hotelling, H. (1933). Analysis of a complex of statistical variables into "
    "principal components. Journal of Educational Psychology, 24(6), 417-441.",
    "Tipping & Bishop, 1999": "Tipping, M. E., & Bishop, C. M. (1999). Probabilistic principal component "
    "analysis. Journal of the Royal Statistical Society: Series B, 61(3), 611-622.",
    "Rubin & Thayer, 1982": "Rubin, D. B., & Thayer, D. T. (1982). EM algorithms for ML factor analysis. "
    "Psychometrika, 47(1), 69-76.",
    "Liu et al., 1998": "Liu, C., Rubin, D. B., & Wu, Y. N. (1998). Parameter expansion to accelerate EM:"
    " The PX-EM algorithm. Biometrika, 85(4), 755-770.",
    "Kaiser, 1958": "Kaiser, H. F. (1958). The varimax criterion for analytic rotation in factor "
    "analysis. Psychometrika, 23(3), 187-200.",
    "Hofmann, 1999": "Hofmann, T. (1999). Probabilistic latent semantic indexing. Proceedings of the 22nd"
    " Annual International ACM SIGIR Conference on Research and Development in Information Retrieval, "
    "50-57.",
    "Larochelle & Lauly, 2012": "Larochelle, H., & Lauly, S. (2012). A neural autoregressive topic model."
    " Advances in Neural Information Processing Systems 25.",
    "Miao et al., 2016": "Miao, Y., Yu, L., & Blunsom, P. (2016). Neural variational inference for text "
    "processing. Proceedings of the 33rd International Conference on Machine Learning, PMLR 48, "
    "1727-1736.",
    "Lee & Seung, 2001": "Lee, D. D., & Seung, H. S. (2001). Algorithms for non-negative matrix "
    "factorization. Advances in Neural Information Processing Systems, 13.",
    "Boutsidis & Gallopoulos, 2008": "Boutsidis, C., & Gallopoulos, E. (2008). SVD based initialization: "
    "A head start for nonnegative matrix factorization. Pattern Recognition, 41(4), 1350-1362.",
    "Cichocki & Phan, 2009": "Cichocki, A., & Phan, A.-H. (2009). Fast local algorithms for large scale "
    "nonnegative matrix and tensor factorizations. IEICE Transactions on Fundamentals of Electronics, "
    "Communications and Computer Sciences, E92-A(3), 708-721.",
    "Ang & Gillis, 2019": "Ang, A. M. S., & Gillis, N. (2019). Accelerating nonnegative matrix "
    "factorization algorithms using extrapolation. Neural Computation, 31(2), 417-439.",
    "Asuncion et al., 2009": "Asuncion, A., Welling, M., Smyth, P., & Teh, Y. W. (2009). On smoothing and"
    " inference for topic models. Proceedings of the 25th Conference on Uncertainty in Artificial "
    "Intelligence, 27-34.",
    "Musco & Musco, 2015": "Musco, C., & Musco, C. (2015). Randomized block Krylov methods for stronger "
    "and faster approximate singular value decomposition. Advances in Neural Information Processing "
    "Systems, 28.",
    "Kingma & Ba, 2015": "Kingma, D. P., & Ba, J. (2015). Adam: A method for stochastic optimization. "
    "International Conference on Learning Representations.",
    "Rose et al., 2010": "Rose, S., Engel, D., Cramer, N., & Cowley, W. (2010). Automatic keyword "
    "extraction from individual documents. In M. W. Berry & J. Kogan (Eds.), Text mining: Applications and "
    "theory, 1-20. Wiley.",
    "Porter, 2001": "Porter, M. F. (2001). Snowball: A language for stemming algorithms. "
    "https://snowballstem.org/texts/introduction.html",
    "Röder et al., 2015": "Röder, M., Both, A., & Hinneburg, A. (2015). Exploring the space of topic "
    "coherence measures. Proceedings of the 8th ACM International Conference on Web Search and Data Mining, "
    "399-408.",
    "Dieng et al., 2020": "Dieng, A. B., Ruiz, F. J. R., & Blei, D. M. (2020). Topic modeling in "
    "embedding spaces. Transactions of the Association for Computational Linguistics, 8, 439-453.",
    "Cameron & Miller, 2015": "Cameron, A. C., & Miller, D. L. (2015). A practitioner's guide to "
    "cluster-robust inference. Journal of Human Resources, 50(2), 317-372.",
    "Mimno & McCallum, 2008": "Mimno, D., & McCallum, A. (2008). Topic models conditioned on arbitrary "
    "features with Dirichlet-multinomial regression. Proceedings of the 24th Conference on Uncertainty in "
    "Artificial Intelligence, 411-418.",
    "Quenouille, 1949": "Quenouille, M. H. (1949). Approximate tests of correlation in time-series. Journal "
    "of the Royal Statistical Society: Series B, 11(1), 68-84.",
    "Carter et al., 2017": "Carter, A. V., Schnepel, K. T., & Steigerwald, D. G. (2017). Asymptotic "
    "behavior of a t-test robust to cluster heterogeneity. Review of Economics and Statistics, 99(4), "
    "698-709.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian "
    "Journal of Statistics, 6(2), 65-70.",
    "Benjamini & Hochberg, 1995": "Benjamini, Y., & Hochberg, Y. (1995). Controlling the false discovery "
    "rate: A practical and powerful approach to multiple testing. Journal of the Royal Statistical Society: "
    "Series B, 57(1), 289-300.",
    "van der Maaten & Hinton, 2008": "van der Maaten, L., & Hinton, G. (2008). Visualizing data using "
    "t-SNE. Journal of Machine Learning Research, 9, 2579-2605.",
    "Poličar et al., 2024": "Poličar, P. G., Stražar, M., & Zupan, B. (2024). openTSNE: A modular Python "
    "library for t-SNE dimensionality reduction and embedding. Journal of Statistical Software, 109(3), "
    "1-30.",
    "Fu et al. (2021)": "Fu, Q., Zhuang, Y., Gu, J., Zhu, Y., & Guo, X. (2021). Agreeing to disagree: "
    "Choosing among eight topic-modeling methods. Big Data Research, 23, 100173.",
    "Chang et al., 2009": "Chang, J., Boyd-Graber, J., Gerrish, S., Wang, C., & Blei, D. M. (2009). Reading "
    "tea leaves: How humans interpret topic models. Advances in Neural Information Processing Systems, 22.",
    "Krippendorff, 2004": "Krippendorff, K. (2004). Content analysis: An introduction to its methodology "
    "(2nd ed.). Sage.",
    "Hubert & Arabie, 1985": "Hubert, L., & Arabie, P. (1985). Comparing partitions. Journal of "
    "Classification, 2(1), 193-218.",
    "Bischof & Airoldi, 2012": "Bischof, J. M., & Airoldi, E. M. (2012). Summarizing topical content with "
    "word frequency and exclusivity. Proceedings of the 29th International Conference on Machine Learning.",
    "Zhu & Ghodsi, 2006": "Zhu, M., & Ghodsi, A. (2006). Automatic dimensionality selection from the scree "
    "plot via the use of profile likelihood. Computational Statistics & Data Analysis, 51(2), 918-930.",
}


def references(paragraph: str, further: Iterable[str] = ()) -> list[str]:
    """The works that `paragraph` cites, and the `further` ones, by author."""
    cited = [work for mention, work in _WORKS.items() if mention in paragraph]
    return sorted({*further, *cited}, key=_alphabetical)


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def _alphabetical(reference: str) -> bytes:
    return normalize("NFKD", reference.casefold()).encode("ascii", "ignore")
