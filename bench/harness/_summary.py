"""Ratios and shares of a comparison, and the closing table."""

from ._machine import machine_rates

_FIELDS = {"time": "seconds", "memory": "peak_bytes"}


def summarise(title, rows, targets, flops, bytes_moved, items):
    """The record of a comparison, as `--benchmark-json` saves it under `extra_info`."""
    peers = [row for row in rows if not row["ours"]]
    best = min((row["seconds"] for row in peers), default=None)
    for row in rows:
        row["ratio"] = best and best / row["seconds"]
    ours, figures = rows[0], {}
    if flops:
        figures["share of the matrix-product rate"] = _share(flops, ours, "flops")
    if bytes_moved:
        figures["share of copy bandwidth"] = _share(bytes_moved, ours, "bytes")
    if items:
        figures[f"{items[1]} a second"] = round(items[0] / ours["seconds"])
    verdicts = [_judge(target, row, peers) for row in rows if row["ours"] for target in targets]
    judged = [verdict for verdict in verdicts if verdict]
    return {"title": title, "rows": rows, "targets": judged, "figures": figures}


def _share(amount, row, rate):
    return amount / row["seconds"] / machine_rates()[rate]


def _judge(target, ours, peers):
    field = _FIELDS[target.measure]
    peers = [row for row in peers if target.against is None or row["name"] in target.against]
    if not peers or not ours[field]:
        return None
    best = min(peers, key=lambda row: row[field])
    return {
        "name": ours["name"],
        "measure": target.measure,
        "peer": best["name"],
        "target": target.ratio,
        "ratio": best[field] / ours[field],
    }


def table(machine, records):
    """The lines of the closing table."""
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    rates = machine["rates"]
    yield "{device}; {dtype}; threads: {threads}; C++ kernels: {instruction_set}".format(**machine)
    yield versions
    yield (
        f"Matrix products: {rates['flops'] / 1e9:,.0f} GFLOP/s. "
        f"Copy bandwidth: {rates['bytes'] / 1e9:,.1f} GB/s, read plus written."
    )
    width = max((len(_label(row)) for r in records for row in r.get("rows", ())), default=0)
    yield ""
    yield f"  {'':{width}}{'median ms':>12}{'20th-80th':>20}{'peak MiB':>10}{'vs best peer':>14}"
    for record in records:
        yield record["title"]
        for row in record.get("rows", ()):
            spread = f"{_number(row['low'] * 1e3)}-{_number(row['high'] * 1e3)}"
            peak = "" if row["peak_bytes"] is None else f"{row['peak_bytes'] / 2**20:,.1f}"
            ratio = f"{row['ratio']:.2f}x" if row["ratio"] else ""
            time = _number(row["seconds"] * 1e3)
            yield f"  {_label(row):{width}}{time:>12}{spread:>20}{peak:>10}{ratio:>14}"
        for verdict in record.get("targets", ()):
            outcome = "met" if verdict["ratio"] >= verdict["target"] else "MISSED"
            line = "    {measure} of {name}, against {peer}: {ratio:.2f}x; target {target:g}x "
            yield line.format(**verdict) + outcome
        for name, value in record["figures"].items():
            yield f"    {name}: {f'{value:.0%}' if name.startswith('share') else _number(value)}"


def _label(row):
    if row["backend"]:
        return f"{row['name']} [{row['backend']}]"
    return row["name"] if row["same"] else f"{row['name']} (not the same function)"


def _number(value):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
