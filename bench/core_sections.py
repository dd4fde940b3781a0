"""The tables of exact inference: their cases and their targets."""

from __future__ import annotations

from plot import time_against_n
from runner import BENCH, Result, Runner
from tables import Section, cell, get, label, least, number, table, times, verdict

NAMES = {"scikit-learn": "scikit-learn", "gpytorch": "GPyTorch", "jax": "JAX", "torch": "PyTorch"}
STEP_PEERS = ("scikit-learn", "gpytorch", "jax")
STEP_SIZES = (32, 128, 512, 1024, 2048, 4096, 5120)


def comparison(runner: Runner, cases: dict[str, tuple[str, ...]], threads: int = 1) -> str:
    """Each case beside its floor and the peers given for it."""
    peers = [peer for peer in NAMES if any(peer in some for some in cases.values())]
    rows = []
    for case, some in cases.items():
        ours = runner.krig(case, threads=threads)
        theirs = [runner.peer(peer, case, threads=threads) if peer in some else {} for peer in peers]
        rows.append(
            [
                label(case),
                cell(ours),
                cell(ours, "floor_ms"),
                *map(cell, theirs),
                times(least(theirs) / get(ours)),
            ]
            + [cell(ours, "peak_mb"), number(least(theirs, "peak_mb")), cell(ours, "allocations")]
        )
    header = ["Case", "krig, ms", "Floor", *(NAMES[peer] for peer in peers), "Lead over the fastest"]
    return table([*header, "krig, MB", "Leanest peer", "Allocations"], rows)


def targets(runner: Runner) -> str:
    def lead(case: str, *peers: str) -> float:
        return 1 / get(runner.krig(case)) * least(runner.peer(peer, case) for peer in peers)

    def over_floor(case: str) -> float:
        return get(runner.krig(case)) / get(runner.krig(case), "floor_ms")

    ratios: list[tuple[str, float, float, float]] = []
    for n, must, aim in [(128, 8, 20), (512, 4, 8), (1024, 4, 8), (2048, 4, 8), (4096, 4, 8)]:
        ratio = lead(f"step/n:{n}", "scikit-learn", "gpytorch")
        ratios.append(
            (f"step, n = {n:,}: lead over the faster of scikit-learn and GPyTorch", ratio, must, aim)
        )
    for n in (2048, 4096):
        ratios.append(
            (f"step, n = {n:,}: time over `dpotrf` + `dpotri`", over_floor(f"step/n:{n}"), 1.3, 1.05)
        )
    ratios.append(("fantasy, n = 2,048: lead over GPyTorch", lead("fantasy/n:2048", "gpytorch"), 50, 100))
    ratio = over_floor("stream/n:100/updates:500/predict:1")
    ratios.append(
        ("stream of 500 from n = 100, predicting after each: time over `dtrsv` calls", ratio, 1.5, 1.1)
    )
    for data in ("concrete", "airfoil"):
        ratios.append(
            (
                f"default fit of {data}: lead over scikit-learn",
                lead(f"fit/data:{data}", "scikit-learn"),
                3,
                10,
            )
        )
    rows = [
        [what, times(now), f"{must:g}×", f"{aim:g}×", verdict(now, must, aim)]
        for what, now, must, aim in ratios
    ]
    one, many = (get(runner.krig(f"fantasy_batch/n:2048/samples:{samples}")) for samples in (1, 64))
    rows.append(["fantasy batch, n = 2,048: time of 64 samples over 1", times(many / one), "2×", "–"])
    rows[-1].append(verdict(many / one, 2, 0))
    return table(["Measure", "Now", "Must", "Aim", "State"], rows)


def step(runner: Runner) -> str:
    cases = [f"step/n:{n}" for n in STEP_SIZES] + [
        f"step/n:512/{other}" for other in ("d:1", "d:100", "terms:4", "shorter:100")
    ]
    text = comparison(runner, dict.fromkeys(cases, STEP_PEERS))

    def curve(results: list[Result], counter: str = "ms") -> dict[int, float]:
        return {n: result[counter] for n, result in zip(STEP_SIZES, results, strict=False) if result}

    ours = [runner.krig(case) for case in cases]
    curves = {"krig": curve(ours), "dpotrf + dpotri": curve(ours, "floor_ms")}
    curves |= {NAMES[peer]: curve([runner.peer(peer, case) for case in cases]) for peer in STEP_PEERS}
    svg = time_against_n("One likelihood step on one thread", {k: v for k, v in curves.items() if v})
    (BENCH.parent / "docs" / "step-time.svg").write_text(svg)
    return f"{text}\n\n![The time of a step against n](step-time.svg)"


def predict(runner: Runner) -> str:
    sizes = ["n:2048/m:1", "n:512/m:1024", "n:512/m:10240", "n:5120/m:1024"]
    sizes += [f"n:512/m:1024/{other}" for other in ("d:1", "d:100", "terms:4")]
    return comparison(runner, {f"predict/{size}": ("scikit-learn", "gpytorch") for size in sizes})


def fantasy(runner: Runner) -> str:
    cases: dict[str, tuple[str, ...]] = {f"fantasy/n:{n}": ("gpytorch",) for n in (512, 2048, 5120)}
    cases |= {f"fantasy_batch/n:2048/samples:{samples}": ("torch",) for samples in (1, 16, 64)}
    cases |= {"stream/n:100/updates:500/predict:1": ("gpytorch",), "stream/n:2048/updates:100": ()}
    return comparison(runner, cases)


def fit(runner: Runner) -> str:
    rows = []
    for data in ("concrete", "airfoil"):
        case = f"fit/data:{data}"
        for name, result in {
            "krig": runner.krig(case),
            "scikit-learn": runner.peer("scikit-learn", case),
        }.items():
            scores = [number(get(result, score), 4) for score in ("rmse", "nlpd")]
            rows.append(
                [
                    f"{data}, {name}",
                    cell(result),
                    *scores,
                    cell(result, "evaluations"),
                    cell(result, "peak_mb"),
                ]
            )
    return table(["Fit", "ms", "Test RMSE", "Test NLPD", "Evaluations on all rows", "MB"], rows)


def threads(runner: Runner) -> str:
    rows = []
    for case in (
        "step/n:512",
        "step/n:2048",
        "predict/n:5120/m:1024",
        "fantasy/n:2048",
        "fit/n:40",
        "fit/n:300",
        "gemm/n:2048",
    ):
        one, every = runner.krig(case), runner.krig(case, threads=runner.cores)
        peer = {} if case.startswith(("gemm", "fit")) else runner.peer("gpytorch", case, threads=runner.cores)
        speed_ups = [times(get(one, counter) / get(every, counter)) for counter in ("ms", "floor_ms")]
        rows.append([label(case), cell(every), cell(every, "floor_ms"), cell(peer), *speed_ups])
    header = ["Case", f"krig on {runner.cores} threads, ms", "Floor", "GPyTorch"]
    return table([*header, "krig's gain over 1 thread", "The floor's gain"], rows)


def vectors(runner: Runner) -> str:
    rows = []
    for case in ("step/n:128", "step/n:512", "predict/n:512/m:1024", "product/n:4096/columns:1"):
        narrower = [runner.krig(f"{case}/bits:{bits}") for bits in (256, 128)]
        rows.append(
            [label(case), *map(cell, [runner.krig(case), *narrower, runner.krig(case, precision="float32")])]
        )
    return table(["Case", "Widest vectors, ms", "At most 256 bits", "128 bits", "Widest, in float32"], rows)


SECTIONS = [
    Section("targets", targets, needs_data=True),
    Section("step", step),
    Section("predict", predict),
    Section("fantasy", fantasy),
    Section("fit", fit, needs_data=True),
    Section("threads", threads),
    Section("vectors", vectors),
]
