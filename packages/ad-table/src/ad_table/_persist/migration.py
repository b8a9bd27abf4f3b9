"""Convert the packed content of an older model file, one format at a time."""

from typing import Any


def migrate(content: Any, version: int) -> Any:
    for step in (_from_format_1,)[version - 1 :]:
        step(content)
    return content


def _from_format_1(content: Any) -> None:
    """There the encoder held the checks, and a series model was nested dictionaries."""
    model = content["model"]
    if old := model["fit"].get("table fit"):
        encoder, checks = old["encoder"]["encoder"], []
        if encoder["sizes"]:
            checks.append(
                {"group size": {"context": encoder["context"], "columns": encoder["sizes"]}}
            )
        if encoder["rarity"] and model["schema"]["schema"]["numbers"]:
            checks.append({"rare values": {"rarity": encoder["rarity"]}})
            encoder["rarity"] = None
        new = {"threshold": old.pop("threshold"), "detector": {"detector check": old}}
        model["fit"] = {"table model": new | {"checks": checks}}
        return
    old, fits = dict(model["fit"]["series fit"]["dict"]), []
    for fit in (dict(packed["dict"]) for packed in old["fits"]):
        fit["detector"] = {"detector": fit["detector"]}
        fit["clock"] = {"clock": dict(fit["clock"]["dict"])}
        fits.append([fit.pop("group"), {"fitted series": fit}])
    new = {"fits": {"dict": fits}, "threshold": old["threshold"], "are_dates": old["are_dates"]}
    model["fit"] = {"series model": new}
