import base64
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest

import causalinfo as ci
from causalinfo.report.disagreements import disagreements
from causalinfo.report.methods import DEFAULT_TEST

MARKUP = "<b>&x</b>{{1}}"


class Page(HTMLParser):
    def __init__(self, comparison, folder):
        super().__init__()
        self.text, self.tags, self.addresses = "", set(), []
        comparison.report(folder / "page.html")
        self.feed((folder / "page.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def comparison():
    data = ci.TimeSeries(ci.simulate.example(400), names=[MARKUP, "linear", "平方"])
    return ci.compare(data, estimators=["gaussian", "kernel"], correction="holm", alpha=0.01)


@pytest.fixture(scope="module")
def page(comparison, tmp_path_factory):
    return Page(comparison, tmp_path_factory.mktemp("report"))


def test_the_page_fetches_nothing(page):
    assert all(address.startswith(("data:", "#")) for address in page.addresses)
    assert not page.tags & {"script", "link"}


def test_names_stay_text_in_the_page_and_its_figures(page):
    assert f"{MARKUP} → 平方" in page.text
    assert "b" not in page.tags
    graph, links, *_ = (
        list(ElementTree.fromstring(base64.b64decode(address.partition(",")[2])).itertext())
        for address in page.addresses
        if address.startswith("data:")
    )
    assert MARKUP in graph
    assert f"{MARKUP} → 平方" in links


def test_the_methods_state_and_cite_what_was_used_and_no_more(page, comparison):
    assert "family-wise error rate of 0.01 (Holm, 1979)" in page.text
    assert "Scandinavian Journal" in page.text
    assert comparison["kernel"].settings in page.text
    assert "Kraskov" not in page.text
    assert "Benjamini" not in page.text


def test_the_page_and_the_manual_state_the_default_test_alike(page):
    manual = (Path(__file__).parents[2] / "docs" / "default-test.md").read_text("utf-8")
    assert DEFAULT_TEST in page.text and "Cauchy combination test: a powerful test" in page.text
    assert DEFAULT_TEST in " ".join(manual.replace("\n>", " ").split())


def readings(comparison):
    groups = disagreements(comparison, comparison.to_frame().to_dict("records"))
    return {group.title: [link["target"] for link in group.links] for group in groups}


def test_the_squared_link_is_read_as_nonlinear(comparison):
    assert readings(comparison) == {"The linear model sees less": ["平方"]}


@pytest.mark.parametrize(
    ("names", "title"),
    [
        (("kernel", "gaussian"), "The linear model sees more"),
        (("knn", "kernel"), "The flexible estimators differ"),
    ],
)
def test_other_patterns_of_disagreement(comparison, names, title):
    renamed = {
        name: replace(net, estimator=name)
        for name, net in zip(names, comparison.networks.values(), strict=True)
    }
    assert readings(replace(comparison, networks=renamed)) == {title: ["平方"]}


def test_estimators_with_one_test_are_not_taken_as_confirmation(comparison):
    twice = replace(comparison, networks={**comparison.networks, "again": comparison["kernel"]})
    assert twice.sharing_a_test == [["kernel", "again"]]


def test_estimators_without_a_link_in_common_are_not_said_to_agree(comparison, tmp_path):
    gaussian, kernel = comparison["gaussian"], comparison["kernel"]
    into_linear = gaussian.value["target"] == "linear"
    apart = {
        "gaussian": replace(gaussian, value=gaussian.value.where(into_linear)),
        "kernel": replace(kernel, value=kernel.value.where(~into_linear)),
    }
    assert "agree" not in Page(replace(comparison, networks=apart), tmp_path).text


def test_one_untested_estimator_claims_nothing(tmp_path):
    page = Page(ci.compare(ci.simulate.example(100), estimators=["gaussian"], lags=1, test=None), tmp_path)
    assert "No test was run" in page.text
    assert "No link was found" not in page.text
    assert "p = " not in page.text
