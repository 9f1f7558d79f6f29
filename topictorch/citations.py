"""What the paragraphs for a paper share: lists in words, and the works that they cite."""

from collections.abc import Iterable
from unicodedata import normalize

# By how a paragraph cites them.
_WORKS = {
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
    "van der Maaten & Hinton, 2008": "van der Maaten, L., & Hinton, G. (2008). Visualizing data using "
    "t-SNE. Journal of Machine Learning Research, 9, 2579-2605.",
    "Poličar et al., 2024": "Poličar, P. G., Stražar, M., & Zupan, B. (2024). openTSNE: A modular Python "
    "library for t-SNE dimensionality reduction and embedding. Journal of Statistical Software, 109(3), "
    "1-30.",
    "Fu et al. (2021)": "Fu, Q., Zhuang, Y., Gu, J., Zhu, Y., & Guo, X. (2021). Agreeing to disagree: "
    "Choosing among eight topic-modeling methods. Big Data Research, 23, 100173.",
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
