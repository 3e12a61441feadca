"""The ratios and rates of a comparison, and its table."""

from ._machine import machine_rates


def summarise(title, rows, flops, bytes_moved, items):
    """The record of a comparison, as `--benchmark-json` saves it under `extra_info`."""
    timed = [row for row in rows if "error" not in row]
    best = min((row["seconds"] for row in timed if not row["ours"]), default=None)
    for row in timed:
        row["ratio"] = None if best is None else best / row["seconds"]
    seconds, figures = rows[0]["seconds"], {}
    if flops:
        figures["fraction of the matrix-product rate"] = flops / seconds / machine_rates()["flops"]
    if bytes_moved:
        figures["fraction of copy bandwidth"] = bytes_moved / seconds / machine_rates()["bytes"]
    if items:
        count, unit = items
        figures[f"{unit} a second"] = round(count / seconds)
    return {"title": title, "rows": rows, "figures": figures}


def machine_lines(machine):
    rates = machine["rates"]
    yield "{device}; {dtype}; threads: {threads}; C++ kernels: {instruction_set}".format(**machine)
    yield ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    yield (
        f"Matrix products: {rates['flops'] / 1e9:,.0f} GFLOP/s. "
        f"Copy bandwidth: {rates['bytes'] / 1e9:,.1f} GB/s, read plus written."
    )


def table(records):
    """The lines of a table of these records."""
    width = max((len(_label(row)) for r in records for row in r.get("rows", ())), default=0)
    yield f"  {'':{width}}{'median ms':>12}{'20th-80th':>20}{'peak MiB':>10}{'vs best peer':>14}"
    for record in records:
        yield record["title"]
        for row in record.get("rows", ()):
            yield f"  {_label(row):{width}}{_cells(row)}"
        for name, value in record["figures"].items():
            yield f"    {name}: {f'{value:.0%}' if name.startswith('fraction') else _number(value)}"


def _cells(row):
    if "error" in row:
        return f"  FAILED: {row['error']}"
    spread = f"{_number(row['low'] * 1e3)}-{_number(row['high'] * 1e3)}"
    peak = "" if row["peak_bytes"] is None else f"{row['peak_bytes'] / 2**20:,.1f}"
    ratio = f"{row['ratio']:.2f}x" if row["ratio"] else ""
    cells = f"{_number(row['seconds'] * 1e3):>12}{spread:>20}{peak:>10}{ratio:>14}"
    lost = row["ours"] and row["ratio"] is not None and row["ratio"] < 1
    return f"{cells}  slower than the best peer" if lost else cells


def _label(row):
    if row["backend"]:
        return f"{row['name']} [{row['backend']}]"
    return row["name"] if row["same"] else f"{row['name']} (not the same function)"


def _number(value):
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
