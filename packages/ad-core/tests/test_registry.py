import os
import subprocess
import sys

import pytest

import ad_core


def test_a_plugin_is_listed_and_created(register):
    register("my-plugin", "mine")
    spec = ad_core.get_spec("mine")
    assert spec in ad_core.list_detectors()
    assert (spec.kind, spec.summary, spec.distribution) == (
        "unsupervised",
        "A summary",
        "my-plugin",
    )
    assert ad_core.create("mine", contamination=0.2).contamination == 0.2


def test_a_parameter_may_be_called_name(install):
    install(
        "named-plugin",
        "import ad_core\n"
        "class Named(ad_core.UnsupervisedDetector):\n"
        "    def __init__(self, name='default'):\n"
        "        self.name = name\n"
        "@hookimpl\ndef ad_detectors():\n"
        "    yield DetectorSpec('named', 'unsupervised', '', 'named_plugin:Named')\n",
    )
    assert ad_core.create("named", name="mine").name == "mine"


def test_listing_imports_nothing_heavy(register, tmp_path):
    register("my-plugin", "mine")
    code = (
        "import sys, ad_core; assert 'mine' in [s.name for s in ad_core.list_detectors()];"
        "assert 'restore' in dir(ad_core);"
        "print(sorted({'numpy', 'sklearn', 'torch'} & set(sys.modules)))"
    )
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    output = subprocess.check_output(
        [sys.executable, "-c", code], env={**os.environ, "PYTHONPATH": path}
    )
    assert output.strip() == b"[]"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import no_such_module", "no_such_module"),
        ("raise SystemExit(3)", "SystemExit"),
        ("@hookimpl\ndef ad_detectors():\n    yield 1 / 0", "ZeroDivisionError"),
        ("@hookimpl\ndef ad_detectors():\n    yield 'text'", "DetectorSpec"),
        ("@hookimpl\ndef ad_detectors():\n    yield DetectorSpec('a', 'odd', '', 'm:C')", "kind"),
        ("def ad_detectors():\n    return []", "hookimpl"),
    ],
)
def test_a_broken_plugin_is_reported_and_hides_no_other(install, register, source, cause):
    install("a-broken-plugin", source)
    register("my-plugin", "mine")
    with pytest.warns(ad_core.BrokenPluginWarning, match=f"a-broken-plugin.*{cause}"):
        assert "mine" in [spec.name for spec in ad_core.list_detectors()]
    assert [plugin.distribution for plugin in ad_core.broken_plugins()] == ["a-broken-plugin"]


def test_a_name_clash_names_both_plugins(register):
    register("first-plugin", "mine")
    register("second-plugin", "mine")
    register("third-plugin", "other")
    for call in (ad_core.list_detectors, lambda: ad_core.create("mine")):
        with pytest.raises(ad_core.RegistryError, match="first-plugin and second-plugin"):
            call()
    assert ad_core.create("other").kind == "unsupervised"


def test_mistakes_name_the_fix(register):
    register("my-plugin", "mine")
    with pytest.raises(ad_core.RegistryError, match="did you mean 'mine'"):
        ad_core.create("mime")
    register("other-plugin", "other.MINE")
    with pytest.raises(ad_core.RegistryError, match="did you mean 'mine'"):
        ad_core.create("MINE")
    with pytest.raises(ValueError, match="no parameter 'depth'; it takes contamination, n_jobs"):
        ad_core.create("mine", depth=3)


@pytest.mark.parametrize(
    ("path", "complaint"),
    [("no_such_module:Class", "does not load"), ("example_detectors:Series", "of that kind")],
)
def test_a_spec_that_names_a_wrong_class(register, path, complaint):
    register("my-plugin", "mine", path)
    with pytest.raises(ad_core.RegistryError, match=f"my-plugin.*{complaint}"):
        ad_core.create("mine")
