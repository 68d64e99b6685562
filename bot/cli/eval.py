"""eval: measure accuracy on a benchmark or on the team's own questions."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from bot.cli.startup import effort_option, json_option, open_service, print_progress

if TYPE_CHECKING:
    from agents.core.question import Effort
    from bot.ops.eval_runner import GraphKind

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("eval")
@click.argument("path", metavar="[SUITE]", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--verified", is_flag=True, help="Take the team's verified queries as the suite.")
@click.option("--predictions", type=_FILE, help="Score this SQL, in BIRD's format, and ask nothing.")
@effort_option
@click.option("--baseline", is_flag=True, help="Ask with one prompt that holds the whole schema, to compare with.")
@click.option("--graph", type=click.Choice(["schema", "synthetic", "mined"]), help="What the graph is built from.")
@click.option("--evidence/--no-evidence", default=True, help="Whether each case's hints are given.")
@click.option("--difficulty", help="Only the cases of this difficulty.")
@click.option("--sample", type=click.IntRange(1), help="Only this many cases, drawn by the seed.")
@click.option("--skip", type=click.IntRange(0), default=0, help="Leave out the cases that --sample of this size draws.")
@click.option("--seed", type=int, default=0, show_default=True, help="The order in which cases are drawn.")
@click.option("--concurrency", type=click.IntRange(1), default=4, show_default=True, help="Cases asked at once.")
@click.option("--out", type=_FILE, help="Write each case's outcome here as it comes, as JSON Lines.")
@click.option("--resume", is_flag=True, help="Go on with the run in --out.")
@click.option("--write-predictions", type=_FILE, help="Write the SQL here, for BIRD's own scorer.")
@click.option("--fail-under", type=click.FloatRange(0, 1), help="Exit with 1 if the accuracy is under this share.")
@json_option
def evaluate(
    path: Path | None,
    verified: bool,
    predictions: Path | None,
    effort: "Effort | None",
    baseline: bool,
    graph: "GraphKind | None",
    evidence: bool,
    difficulty: str | None,
    sample: int | None,
    skip: int,
    seed: int,
    concurrency: int,
    out: Path | None,
    resume: bool,
    write_predictions: Path | None,
    fail_under: float | None,
    as_json: bool,
) -> None:
    """Measure accuracy on a BIRD or Spider 2.0-Snow folder, or on a file of questions with their SQL.

    \b
    askwell eval questions.jsonl --fail-under 0.8
    """
    from rich.console import Console
    from rich.progress import track

    from agents.evaluation import predictions as bird_format
    from agents.evaluation.custom_suite import CustomSuite
    from agents.evaluation.load_suite import load_suite, select_cases
    from agents.evaluation.outcomes import OutcomeLog
    from agents.evaluation.report import summarize_outcomes
    from agents.llm.errors import SET_KEY_ADVICE
    from bot.app.settings import load_settings
    from bot.ops.eval_runner import GRAPH_DESCRIPTIONS, EvalRunner
    from data.results import to_json

    if verified == bool(path):
        raise click.UsageError("Give either SUITE or --verified.")
    if resume and (not out or predictions):
        raise click.UsageError("--resume goes on with the file in --out, and not with --predictions.")
    if write_predictions and not write_predictions.parent.is_dir():
        raise click.UsageError(f"There is no folder {write_predictions.parent} for --write-predictions.")
    settings = load_settings()
    if baseline and not settings.has_llm:
        raise click.UsageError(f"The baseline needs a model: {SET_KEY_ADVICE}.")
    suite = load_suite(path, settings.query_timeout) if path else CustomSuite.from_verified(open_service().open_view())
    cases = select_cases(suite.cases, difficulty, seed, skip, sample)
    kind = graph or ("team" if isinstance(suite, CustomSuite) else "synthetic")
    given = bird_format.read_predictions(predictions, suite.cases) if predictions else None
    evaluation = EvalRunner(suite, settings, kind, effort or settings.effort, evidence, baseline, given)
    ledger = OutcomeLog(out, evaluation.setup, resume)

    left = sum(not ledger.is_done(case) for case in cases)
    print_progress(f"{suite.name}: {left:,} of {len(cases):,} cases to go ({evaluation.setup}).")
    outcomes = evaluation.run_cases(cases, ledger.is_done, concurrency)
    for outcome in track(outcomes, "Scoring" if predictions else "Asking", left, console=Console(stderr=True)):
        ledger.add(outcome)

    if write_predictions:
        answered = {it.id: it.sql for it in ledger.outcomes.values() if it.sql and it.status == "answered"}
        bird_format.write_predictions(write_predictions, suite.cases, answered)
    report = {"suite": suite.name, "setup": evaluation.setup, "graph": None if predictions else kind}
    figures = summarize_outcomes([ledger.outcomes[case.id] for case in cases])
    figures |= {"overlap": None if predictions or kind == "team" else evaluation.overlap}
    if as_json:
        click.echo(to_json(report | {"leaky": not predictions and kind == "mined"} | figures))
    else:
        click.echo(
            "\n".join(
                [
                    f"{suite.name} ({evaluation.setup})",
                    *_lines(figures, "" if predictions else GRAPH_DESCRIPTIONS[kind]),
                ]
            )
        )
    if fail_under is not None and figures["execution_accuracy"] < fail_under:
        print_progress(f"The accuracy is under {fail_under:.1%}.")
        sys.exit(1)


def _lines(figures: dict[str, Any], graph: str) -> list[str]:
    def accuracy(it: dict[str, Any]) -> str:
        low, high = it["interval"]
        return (
            f"{it['execution_accuracy']:.1%} ({it['correct']} of {it['cases']}; 95% interval {low:.1%} to {high:.1%})"
        )

    def spread(name: str) -> str:
        return "median {median:,.6g}, mean {mean:,.1f}, total {total:,.0f}".format_map(figures[name])

    recall, overlap = figures["table_recall"], figures["overlap"]
    rows = {
        "Graph": graph,
        "Execution accuracy": accuracy(figures),
        **{f"  {level}": accuracy(it) for level, it in figures["by_difficulty"].items()},
        f"Pass@{figures['k']}": figures["k"] > 1 and f"{figures['pass_at_k']:.1%}",
        "Wrong without a warning": str(figures["wrong_without_warning"]),
        "Unanswered": str(figures["unanswered"]),
        "Interrupted": figures["interrupted"] and f"{figures['interrupted']}, counted as wrong; --resume asks again",
        "Excluded, with no gold result": str(figures["excluded"]),
        "Valid SQL": f"{figures['valid_sql_rate']:.1%}",
        "Table recall": recall is not None and f"{recall:.1%}",
        "Cases found in the graph": overlap is not None and str(overlap),
        "Mean fix rounds": graph and f"{figures['mean_fix_rounds']:.2f}",
        **{
            name.replace("_", " ").capitalize(): graph and spread(name) for name in ("model_calls", "tokens", "seconds")
        },
    }
    return [f"{title:<31}{text}" for title, text in rows.items() if text]


COMMANDS = [evaluate]
