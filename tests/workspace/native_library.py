"""A project with a C extension, whose setup.py counts its builds."""

import shutil
import sysconfig
import zipfile
from pathlib import Path

import pytest
from small_library import suite

needs_compiler = pytest.mark.skipif(
    not (shutil.which("cc") and Path(sysconfig.get_path("include"), "Python.h").exists()),
    reason="needs a C compiler and Python's headers",
)


def extension(name, steps):
    return f"""\
        #include <Python.h>
        static PyObject *work(PyObject *self, PyObject *unused) {{
            volatile long total = 0;
            for (long i = 0; i < {steps}; i++) total += i;
            return PyLong_FromLong(total);
        }}
        static PyMethodDef methods[] = {{{{"work", work, METH_NOARGS}}, {{NULL}}}};
        static struct PyModuleDef module = {{PyModuleDef_HEAD_INIT, "{name}", NULL, -1, methods}};
        PyMODINIT_FUNC PyInit_{name}(void) {{ return PyModule_Create(&module); }}
    """


SETUP = """
    import os, sys
    from setuptools import Extension, setup
    if "bdist_wheel" in sys.argv:
        with open(os.environ["BUILDS"], "a") as log:
            log.write("built\\n")
    setup(name="mylib", version="1.5", packages=["mylib"], ext_modules=[
        Extension("mylib.inner", ["csrc/inner.c"]), Extension("outer", ["csrc/outer.c"]),
    ])
"""
NATIVE = {
    "setup.py": SETUP,
    "mylib/__init__.py": "import importlib.metadata as m\nassert m.version('mylib') == '1.5'",
    "csrc/inner.c": extension("inner", 20_000),
    "csrc/outer.c": extension("outer", 20_000),
    "benchmarks/test_it.py": suite("mylib.inner", "outer"),
}
SLOWER = {f"csrc/{name}.c": extension(name, 400_000) for name in ("inner", "outer")}


def offline(folder):
    """Variables for a run with no package index, whose cache is in `folder`."""
    return {
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(folder / "wheels"),
        "DRPERF_CACHE_DIR": str(folder / "cache"),
        "BUILDS": str(folder / "builds.txt"),
    }


def count_builds(folder):
    return len((folder / "builds.txt").read_text().splitlines())


def make_wheel(folder, name, version, files):
    info = f"{name}-{version}.dist-info"
    files = files | {
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    (folder / "wheels").mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"wheels/{name}-{version}-py3-none-any.whl", "w") as wheel:
        for path, text in files.items():
            wheel.writestr(path, text)
