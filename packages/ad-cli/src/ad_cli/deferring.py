"""Put off imports that other libraries make and that most runs never use.

Importing any part of scikit-learn imports scipy.stats and pandas, which would be over a third of a
small run. It has no setting to stop that, and every detector is a scikit-learn estimator.
"""

import importlib.util
import sys
import threading


def defer_import(name: str, probed: str | None = None) -> None:
    """Let ``import name`` succeed at once, and run the module when something in it is first used.

    importlib's LazyLoader will not do: a plain ``import`` statement sets it off.
    Some libraries look for the attribute ``probed`` to learn whether the module is in use, with
    ``hasattr`` or from C. That is no use of it.
    """
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if spec is None or spec.loader is None or spec.submodule_search_locations is None:
        return
    loader, module, lock = spec.loader, importlib.util.module_from_spec(spec), threading.RLock()
    contents = vars(module)
    path = contents.pop("__path__")  # so that importing a submodule counts as a use

    def load(attribute: str) -> object:
        names = sys._getframe(1).f_code.co_names
        if attribute == probed and ("hasattr" in names or attribute not in names):
            raise AttributeError(attribute)
        with lock:
            if "__path__" not in contents:
                contents["__path__"] = path
                loader.exec_module(module)
                if contents.get("__getattr__") is load:
                    del contents["__getattr__"]
            elif contents.get("__getattr__") is load:  # asked by its own code, while it runs
                raise AttributeError(attribute)
        return getattr(module, attribute)

    contents["__getattr__"] = load
    sys.modules[name] = module
