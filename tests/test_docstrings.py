"""The public models, chains and theory explain their parameters, and their examples run as written."""

import doctest
import inspect
import re

import pytest

import mcmc_barriers as mb

NOT_CALLED_BY_USERS = {"Criteria", "Curves", "Instance", "Model"}


def is_covered(name):
    module = getattr(getattr(mb, name), "__module__", "")
    return bool(re.match(r"mcmc_barriers\.(theory|models)\.(?!readers)", module)) and name not in NOT_CALLED_BY_USERS


PUBLIC = [getattr(mb, name) for name in mb.__all__ if is_covered(name)] + [mb.Model.draw, mb.Model.observe]
for_each_public_name = pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)


@for_each_public_name
def test_its_examples_run(public):
    examples = doctest.DocTestParser().get_doctest(inspect.getdoc(public), {}, public.__name__, None, 0)
    assert any(example.want for example in examples.examples)
    assert doctest.DocTestRunner(verbose=False).run(examples).failed == 0


@for_each_public_name
def test_it_lists_its_parameters_and_what_it_returns(public):
    parts = re.split(r"^(\w+)\n-+\n", inspect.getdoc(public), flags=re.M)
    sections = dict(zip(parts[1::2], parts[2::2], strict=True))
    headings = re.findall(r"^\w[\w, ]*", sections.get("Parameters", ""), re.M)
    listed = {name.strip() for heading in headings for name in heading.split(",")}
    assert listed == set(inspect.signature(public).parameters) - {"self"}
    assert inspect.isclass(public) or "Returns" in sections
