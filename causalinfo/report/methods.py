"""The methods section of a paper, and its references."""

import re
from typing import NamedTuple

import causalinfo
from causalinfo.inference.linear_test import TEST_NAME
from causalinfo.results.background import FoundBackground
from causalinfo.results.comparison import Comparison
from causalinfo.results.graph import Network

DEFAULT_TEST = (
    "The score test's null hypothesis is that the source's past tells nothing of the target's present, given the "
    "target's own past, the conditioning channels and the background, which is what the clock alone predicts of each "
    "channel. Each channel's own background was subtracted from it; terms that differ from trial to trial were "
    "removed by recursive residuals (Brown et al., 1975), and the levels of a short panel by forward deviations "
    "(Arellano and Bover, 1995). The target's past was extended to the order that its own autoregression needs "
    "(Hannan and Quinn, 1979). Source and target were each regressed on the conditioning lags, and the products of "
    "their residuals were summed (Shah and Peters, 2020). The variance of each sum was raised where the data showed "
    "noise of changing size (MacKinnon and White, 1985), noise with a memory, or shocks that units share, and by an "
    "empirical allowance for the bias of persistent regressors (Stambaugh, 1999). Unless the lags were set in "
    "advance, there was one such look at each single lag and at each of the orders 1, 2, 4, 8 and so on. Nonlinear "
    "estimators used smooth regressions, and added looks at curves and products of the source and at the target's "
    "spread. All looks were merged into one p-value by the Cauchy combination (Liu and Xie, 2020), which was capped "
    "at twice Bonferroni's bound."
)
_REFERENCES = {
    "Arellano and Bover, 1995": "Arellano, M. and Bover, O. (1995). Another look at the instrumental variable "
    "estimation of error-components models. Journal of Econometrics 68, 29–51.",
    "Brown et al., 1975": "Brown, R. L., Durbin, J. and Evans, J. M. (1975). Techniques for testing the constancy "
    "of regression relationships over time. Journal of the Royal Statistical Society B 37, 149–192.",
    "Hannan and Quinn, 1979": "Hannan, E. J. and Quinn, B. G. (1979). The determination of the order of an "
    "autoregression. Journal of the Royal Statistical Society B 41, 190–195.",
    "Liu and Xie, 2020": "Liu, Y. and Xie, J. (2020). Cauchy combination test: a powerful test with analytic "
    "p-value calculation under arbitrary dependency structures. Journal of the American Statistical Association "
    "115, 393–402.",
    "MacKinnon and White, 1985": "MacKinnon, J. G. and White, H. (1985). Some heteroskedasticity-consistent "
    "covariance matrix estimators with improved finite sample properties. Journal of Econometrics 29, 305–325.",
    "Shah and Peters, 2020": "Shah, R. D. and Peters, J. (2020). The hardness of conditional independence testing "
    "and the generalised covariance measure. Annals of Statistics 48, 1514–1538.",
    "Stambaugh, 1999": "Stambaugh, R. F. (1999). Predictive regressions. Journal of Financial Economics 54, "
    "375–421.",
    "Amblard and Michel, 2013": "Amblard, P.-O. and Michel, O. J. J. (2013). The relation between Granger "
    "causality and directed information theory: a review. Entropy 15, 113–143.",
    "Barnett et al., 2009": "Barnett, L., Barrett, A. B. and Seth, A. K. (2009). Granger causality and "
    "transfer entropy are equivalent for Gaussian variables. Physical Review Letters 103, 238701.",
    "Barnett and Bossomaier, 2012": "Barnett, L. and Bossomaier, T. (2012). Transfer entropy as a "
    "log-likelihood ratio. Physical Review Letters 109, 138105.",
    "Benjamini and Hochberg, 1995": "Benjamini, Y. and Hochberg, Y. (1995). Controlling the false discovery "
    "rate. Journal of the Royal Statistical Society B 57, 289–300.",
    "Bourigault and Mandic": "Bourigault, P. and Mandic, D. Information-geometric neural Granger causality.",
    "Frenzel and Pompe, 2007": "Frenzel, S. and Pompe, B. (2007). Partial mutual information for coupling "
    "analysis of multivariate time series. Physical Review Letters 99, 204101.",
    "Geweke, 1982": "Geweke, J. (1982). Measurement of linear dependence and feedback between multiple time "
    "series. Journal of the American Statistical Association 77, 304–313.",
    "Granger, 1969": "Granger, C. W. J. (1969). Investigating causal relations by econometric models and "
    "cross-spectral methods. Econometrica 37, 424–438.",
    "Holm, 1979": "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian "
    "Journal of Statistics 6, 65–70.",
    "Kim et al., 2011": "Kim, S., Putrino, D., Ghosh, S. and Brown, E. N. (2011). A Granger causality "
    "measure for point process models of ensemble neural spiking activity. PLoS Computational Biology 7, "
    "e1001110.",
    "Kraskov et al., 2004": "Kraskov, A., Stögbauer, H. and Grassberger, P. (2004). Estimating mutual "
    "information. Physical Review E 69, 066138.",
    "Massey, 1990": "Massey, J. L. (1990). Causality, feedback and directed information. Proceedings of the "
    "International Symposium on Information Theory and its Applications.",
    "Schreiber, 2000": "Schreiber, T. (2000). Measuring information transfer. Physical Review Letters 85, "
    "461–464.",
}
_MEASURES = {
    "transfer_entropy": "transfer entropy (Schreiber, 2000; Amblard and Michel, 2013)",
    "directed_information": "directed information rate (Massey, 1990; Amblard and Michel, 2013)",
    "instantaneous_exchange": "instantaneous information exchange (Amblard and Michel, 2013)",
}
_NEIGHBOURS = "nearest neighbours (Kraskov et al., 2004; Frenzel and Pompe, 2007)"
_ESTIMATORS = {
    "gaussian": "a linear Gaussian model, for which transfer entropy is half of Granger causality "
    "(Granger, 1969; Geweke, 1982; Barnett et al., 2009)",
    "knn": f"{_NEIGHBOURS}, applied to what the conditioning variables leave unpredicted",
    "ksg": _NEIGHBOURS,
    "kernel": "the held-out likelihood ratio of kernel regressions (Amblard and Michel, 2013)",
    "neural": "the held-out likelihood ratio of neural networks (Barnett and Bossomaier, 2012), whose Fisher "
    "information also gave the information-geometric Granger causality, IGGC (Bourigault and Mandic)",
    "glm": "the likelihood ratio of generalised linear models (Kim et al., 2011)",
    "discrete": "the frequencies of the observed states (Schreiber, 2000)",
}
_CONDITIONING = {
    "full": "all other nodes",
    "parents": "the target's other parents (selected from the data)",
    "pairwise": "",
}
_CORRECTIONS = {
    "fdr": "at a false discovery rate of {} (Benjamini and Hochberg, 1995)",
    "holm": "at a family-wise error rate of {} (Holm, 1979)",
    "bonferroni": "at a family-wise error rate of {}, by Bonferroni's correction",
    "max": "at a family-wise error rate of {}, by the maximum statistic",
    "none": "at a level of {}, without correction for multiple tests",
}


class Methods(NamedTuple):
    paragraphs: list[str]
    references: list[str]


def describe(comparison: Comparison) -> Methods:
    networks = list(comparison.networks.values())
    sentences = [*_design(networks[0]), *map(_estimator, networks)]
    sentences += [*_consensus(comparison), *_inference(networks[0])]
    paragraphs = [
        " ".join(sentences),
        *[DEFAULT_TEST] * any(TEST_NAME in (each.test or "") for each in networks),
    ]
    cited = set(re.findall("|".join(map(re.escape, _REFERENCES)), " ".join(paragraphs)))
    return Methods(paragraphs, sorted(_REFERENCES[each] for each in cited))


def _design(network: Network) -> list[str]:
    order = "chosen from the data" if network.lag_table is not None else "set in advance"
    missing = f", after leaving out {network.n_missing:,} with missing samples" * bool(network.n_missing)
    given = " and of ".join(filter(None, [_CONDITIONING[network.conditioning], ", ".join(network.given)]))
    extent = "past and present" if network.side == "present" else "past"
    return [
        f"We estimated the {_MEASURES[network.measure]}, in nats, between {len(network.nodes)} nodes with "
        f"causalinfo {causalinfo.__version__} (random seed {network.seed}).",
        f"All estimators used an order of {network.lags}, {order}, and {network.n_rows:,} lag windows{missing}.",
        f"Each link was conditioned on the {extent} of {given}." if given else "Links were taken pairwise.",
        *_background(network.background),
    ]


def _background(found: FoundBackground | None) -> list[str]:
    parts = [*found.lines(), *filter(None, [found.evoked])] if found else []
    return [f"The background that was found and accounted for was: {'; '.join(parts)}."] * bool(parts)


def _estimator(network: Network) -> str:
    method = _ESTIMATORS.get(network.estimator, "a method of the authors' own")
    test = f", and its test was “{network.test}”" if network.test else ""
    return f"The {network.estimator} estimator used {method}. Its settings were {network.settings}{test}."


def _consensus(comparison: Comparison) -> list[str]:
    sentences = []
    if len(comparison) > 1:
        sentences.append("Each link's value was taken from the estimator that best predicted held-out data.")
    if len(comparison) > 1 and comparison.consensus.test:
        sentences.append("The distinct tests were merged by the Cauchy combination (Liu and Xie, 2020).")
    return sentences


def _inference(network: Network) -> list[str]:
    if not network.test:
        return ["No test was run."]
    criterion = _CORRECTIONS[network.correction].format(f"{network.alpha:g}")
    coupling = "Instantaneous coupling was tested likewise, as a family of its own."
    return [
        f"Links were declared significant {criterion}.",
        *[coupling] * bool(network.coupling),
    ]
