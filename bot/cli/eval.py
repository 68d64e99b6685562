"""The `eval` command, which measures accuracy on a benchmark or on the team's own questions."""

import math
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.startup import effort_option, json_option, open_service, print_progress

if TYPE_CHECKING:
    from agents.core.question import Effort
    from bot.ops.eval_runner import Baseline, GraphKind

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("eval")
@click.argument("path", metavar="[SUITE]", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--verified", is_flag=True, help="Use the team's verified queries as the suite.")
@click.option("--predictions", type=_FILE, help="Score the SQL in this BIRD-format file instead of asking.")
@effort_option
@click.option("--baseline", is_flag=True, help="For comparison, ask with a single prompt that has the whole schema.")
@click.option("--baseline-agent", is_flag=True, help="For comparison, ask a plain agent that has only a SQL tool.")
@click.option("--graph", type=click.Choice(["schema", "synthetic", "mined"]), help="What the graph is built from.")
@click.option("--evidence/--no-evidence", default=True, help="Include each case's hints with its question.")
@click.option(
    "--tolerance",
    type=click.FloatRange(0),
    metavar="AMOUNT",
    help="In your own suite, let a figure be off by this amount, such as 0.005. Counts and ids must be equal.",
)
@click.option("--difficulty", help="Run only the cases of this difficulty.")
@click.option("--sample", type=click.IntRange(1), help="Run only this many cases or threads, chosen at random.")
@click.option("--skip", type=click.IntRange(0), default=0, help="Skip the cases that a --sample of this size picks.")
@click.option("--seed", type=int, default=0, show_default=True, help="The random seed for --sample and --skip.")
@click.option("--concurrency", type=click.IntRange(1), default=4, show_default=True, help="Cases to run at a time.")
@click.option("--out", type=_FILE, help="Write each case's outcome to this file, as JSON Lines.")
@click.option("--resume", is_flag=True, help="Continue the run that is saved in --out.")
@click.option("--compare", type=_FILE, metavar="RUN", help="List what was mended and what broke since this --out file.")
@click.option("--write-predictions", type=_FILE, help="Write the SQL to this file, for BIRD's own scorer.")
@click.option(
    "--fail-under", type=click.FloatRange(0, 1), help="Exit with status 1 if accuracy is below this fraction."
)
@json_option
def evaluate(
    path: Path | None,
    verified: bool,
    predictions: Path | None,
    effort: "Effort | None",
    baseline: bool,
    baseline_agent: bool,
    graph: "GraphKind | None",
    evidence: bool,
    tolerance: float | None,
    difficulty: str | None,
    sample: int | None,
    skip: int,
    seed: int,
    concurrency: int,
    out: Path | None,
    resume: bool,
    compare: Path | None,
    write_predictions: Path | None,
    fail_under: float | None,
    as_json: bool,
) -> None:
    """Measure accuracy on a suite of questions.

    SUITE is a BIRD or Spider 2.0-Snow folder, or a file of questions with their SQL.

    \b
    askwell eval questions.jsonl --fail-under 0.8
    askwell eval questions.jsonl --tolerance 0.005 --compare last-week.jsonl
    """
    from rich.console import Console
    from rich.progress import track

    from agents.evaluation import predictions as bird_format
    from agents.evaluation.custom_suite import CustomSuite
    from agents.evaluation.load_suite import load_suite, select_cases
    from agents.evaluation.outcomes import OutcomeLog, read_run
    from agents.llm.errors import SET_KEY_ADVICE
    from bot.app.settings import load_settings
    from bot.ops.eval_report import build_report, format_report
    from bot.ops.eval_runner import EvalRunner
    from data.results import to_json

    if verified == bool(path):
        raise click.UsageError("Give either SUITE or --verified.")
    if resume and (not out or predictions):
        raise click.UsageError("--resume needs --out, and cannot be used with --predictions.")
    if tolerance is not None and not math.isfinite(tolerance):
        raise click.UsageError("--tolerance must be a number, such as 0.005.")
    if write_predictions and not write_predictions.parent.is_dir():
        raise click.UsageError(f"The folder {write_predictions.parent} for --write-predictions does not exist.")
    if baseline_agent and (baseline or predictions):
        raise click.UsageError("--baseline-agent cannot be used with --baseline or --predictions.")
    method: Baseline | None = None
    if baseline or baseline_agent:
        method = "plain-agent baseline" if baseline_agent else "one-prompt baseline"
    settings = load_settings()
    if method and not settings.has_llm:
        raise click.UsageError(f"The baseline needs a model: {SET_KEY_ADVICE}.")

    suite = load_suite(path, settings.query_timeout) if path else CustomSuite.from_verified(open_service().open_view())
    if isinstance(suite, CustomSuite):
        suite.tolerance = tolerance or 0
    elif tolerance is not None:
        print_progress(f"{suite.name} keeps its own scoring, so --tolerance is ignored. It is for your own suites.")
    earlier_run = read_run(compare) if compare else None
    cases = select_cases(suite.cases, difficulty, seed, skip, sample)
    if graph is None:
        graph = "team" if isinstance(suite, CustomSuite) else "synthetic"
    predicted_sql = bird_format.read_predictions(predictions, suite.cases) if predictions else None
    runner = EvalRunner(suite, settings, graph, effort or settings.effort, evidence, method, predicted_sql)
    outcome_log = OutcomeLog(out, runner.setup, resume)

    pending = outcome_log.list_pending(cases)
    print_progress(f"{suite.name}: {len(pending):,} of {len(cases):,} cases to run ({runner.setup}).")
    activity = "Scoring" if predictions else "Asking"
    with closing(runner.run_cases(cases, pending, concurrency)) as outcomes:
        for outcome in track(outcomes, activity, len(pending), console=Console(stderr=True)):
            outcome_log.add(outcome)

    if write_predictions:
        answered = [outcome for outcome in outcome_log.outcomes.values() if outcome.status == "answered"]
        sql_by_case = {outcome.id: outcome.sql for outcome in answered if outcome.sql}
        bird_format.write_predictions(write_predictions, suite.cases, sql_by_case)

    report = build_report(runner, [outcome_log.outcomes[case.id] for case in cases], earlier_run)
    click.echo(to_json(report) if as_json else format_report(report))
    if fail_under is not None and report["execution_accuracy"] < fail_under:
        print_progress(f"The accuracy is below {fail_under:.1%}.")
        sys.exit(1)


COMMANDS = [evaluate]
