"""The tables of exact inference: their cases and their targets."""

from __future__ import annotations

from plot import time_against_n
from runner import AVX2_CASE, BENCH, Result, Runner
from tables import Section, cell, get, label, least, number, table, times, verdict

NAMES = {
    "pylibkriging": "libKriging",
    "scikit-learn": "scikit-learn",
    "gpytorch": "GPyTorch",
    "jax": "JAX",
    "torch": "PyTorch",
}
STEP_PEERS = ("pylibkriging", "scikit-learn", "gpytorch", "jax")
STEP_SIZES = (32, 128, 512, 1024, 2048)


def comparison(runner: Runner, cases: dict[str, tuple[str, ...]], from_python: bool = False) -> str:
    """Each case beside its floor and the peers given for it. A lead is that of krig's last column."""
    peers = [peer for peer in NAMES if any(peer in some for some in cases.values())]
    rows = []
    for case, some in cases.items():
        ours = [runner.krig(case)] + ([runner.peer("krig", case)] if from_python else [])
        theirs = [runner.peer(peer, case) if peer in some else {} for peer in peers]
        rows.append(
            [
                label(case.removesuffix(AVX2_CASE)),
                *map(cell, ours),
                cell(ours[0], "floor_ms"),
                *map(cell, theirs),
            ]
            + [
                times(least(theirs) / get(ours[-1])),
                cell(ours[-1], "peak_mb"),
                number(least(theirs, "peak_mb")),
            ]
        )
    own = ["krig inside a fit, ms", "krig from Python"] if from_python else ["krig, ms"]
    header = ["Case", *own, "Floor", *(NAMES[peer] for peer in peers), "Lead over the fastest"]
    return table([*header, "krig, MB", "Leanest peer"], rows)


def targets(runner: Runner) -> str:
    def lead(case: str, *peers: str) -> float:
        return 1 / get(runner.krig(case)) * least(runner.peer(peer, case) for peer in peers)

    ratios: list[tuple[str, float, float, float]] = []
    for n, must, aim, most in [(128, 12, 20, 1.1), (512, 8, 11, 1), (2048, 5, 7, 1)]:
        case = f"step/n:{n}"
        floor, ours = get(runner.krig(case), "floor_ms"), get(runner.peer("krig", case))
        theirs = least(runner.peer(peer, case) for peer in STEP_PEERS if peer != "jax")
        ratios.append(
            (f"{label(case)}: lead over libKriging, scikit-learn and GPyTorch", theirs / ours, must, aim)
        )
        ratios.append((f"{label(case)}: time over `dpotrf` + `dpotri`", ours / floor, most, 0.8))
    for case in ("step/n:512", "fit/n:300"):
        gain = get(runner.krig(case)) / get(runner.krig(case, threads=2))
        ratios.append((f"{label(case)}: gain from a second thread", gain, 1.6, 1.85))
    ratios.append(("fantasy, n = 2,048: lead over GPyTorch", lead("fantasy/n:2048", "gpytorch"), 50, 100))
    stream = runner.krig("stream/n:100/updates:500/predict:1")
    ratios.append(("stream of 500: time over `dtrsv` calls", get(stream) / get(stream, "floor_ms"), 1.5, 1.1))
    for data in ("concrete", "airfoil"):
        ratios.append(
            (f"fit of {data}: lead over scikit-learn", lead(f"fit/data:{data}", "scikit-learn"), 3, 10)
        )
    one, many = (get(runner.krig(f"fantasy_batch/n:2048/samples:{samples}")) for samples in (1, 64))
    ratios.append(("fantasy batch, n = 2,048: time of 64 samples over 1", many / one, 2, 1))
    rows = [
        [what, times(now), f"{must:g}×", f"{aim:g}×", verdict(now, must, aim)]
        for what, now, must, aim in ratios
    ]
    return table(["Measure", "Now", "Must", "Aim", "State"], rows)


def step(runner: Runner) -> str:
    cases: dict[str, tuple[str, ...]] = {f"step/n:{n}": STEP_PEERS for n in STEP_SIZES}
    cases |= {f"step/n:512/{other}": STEP_PEERS for other in ("d:1", "d:100", "shorter:100")}
    cases["step/n:512/terms:4"] = STEP_PEERS[1:]  # libKriging has no sums
    text = comparison(runner, cases, from_python=True)

    def curve(results: list[Result], counter: str = "ms") -> dict[int, float]:
        return {n: result[counter] for n, result in zip(STEP_SIZES, results, strict=True) if result}

    plain = list(cases)[: len(STEP_SIZES)]
    curves = {"krig": curve([runner.peer("krig", case) for case in plain])}
    curves["dpotrf + dpotri"] = curve([runner.krig(case) for case in plain], "floor_ms")
    curves |= {NAMES[peer]: curve([runner.peer(peer, case) for case in plain]) for peer in STEP_PEERS}
    svg = time_against_n("One likelihood step on one thread", {k: v for k, v in curves.items() if v})
    (BENCH.parent / "docs" / "step-time.svg").write_text(svg)
    return f"{text}\n\n![The time of a step against n](step-time.svg)"


def step_avx2(runner: Runner) -> str:
    return comparison(
        runner, {f"step/n:{n}{AVX2_CASE}": STEP_PEERS for n in (128, 512, 2048)}, from_python=True
    )


def predict(runner: Runner) -> str:
    sizes = ["n:2048/m:1", "n:512/m:1024", "n:5120/m:1024"]
    sizes += [f"n:512/m:1024/{other}" for other in ("d:1", "d:100", "terms:4")]
    return comparison(
        runner, {f"predict/{size}": STEP_PEERS[1 if "terms" in size else 0 : 3] for size in sizes}
    )


def fantasy(runner: Runner) -> str:
    cases: dict[str, tuple[str, ...]] = {f"fantasy/n:{n}": ("gpytorch",) for n in (512, 2048)}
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
    Section("targets", targets, needs_data=True, is_published=False),
    Section("step", step),
    Section("step_avx2", step_avx2, is_avx2=True),
    Section("predict", predict),
    Section("fantasy", fantasy),
    Section("fit", fit, needs_data=True),
    Section("threads", threads),
    Section("vectors", vectors),
]
