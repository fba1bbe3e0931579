"""`classify`."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from genstore.errors import ConfigError, choose
from genstore.io.genomes import Genomes, Survey, left_out_in_words
from genstore.io.output import Output
from genstore.io.paths import PathLike, display_name
from genstore.io.sample import Batch, Files, TwoPasses, listed
from genstore.io.table import as_csv
from genstore.kernels.bucket_table import LAYOUTS, MAX_BUCKET, TableShape
from genstore.pipelines.classifying import composition as compositions
from genstore.pipelines.classifying.backend import choose_backend
from genstore.pipelines.classifying.building import Builder
from genstore.pipelines.classifying.classifier import Classifier, nbytes_of
from genstore.pipelines.classifying.composition import Recipe
from genstore.pipelines.classifying.database import Database
from genstore.pipelines.classifying.placing import Memory, Share, place
from genstore.pipelines.classifying.presets import Parameters, Querying
from genstore.pipelines.classifying.remote import as_executor
from genstore.pipelines.classifying.result import ClassifyResult
from genstore.pipelines.classifying.searching import Search, Turns
from genstore.pipelines.workspace import Workspace, open_workspace
from genstore.sim import quantities
from genstore.sim.graph import Dataset, Stage
from genstore.system.config import DEFAULT_HOST, DEFAULT_SSD, Settings, SsdChoice
from genstore.system.pipeline import Pipeline
from genstore.system.placement import Placement
from genstore.system.recipe import rerunnable
from genstore.system.run import Run


@rerunnable(
    inputs=("database", "reads", "reads2", "taxonomy", "taxids"),
    outputs=("out", "kreport", "cami", "krona", "composition", "report"),
)
def classify(
    database: Files,
    reads: Files,
    reads2: Files | None = None,
    *,
    out: PathLike | None = None,
    kreport: PathLike | None = None,
    cami: PathLike | None = None,
    krona: PathLike | None = None,
    composition: PathLike | None = None,
    rank: str = "species",
    expected: Recipe | None = None,
    preset: str | None = None,
    min_hits: int | None = None,
    coverage_filter: float | None = None,
    keep_calls: bool = True,
    gpus: int | None = None,
    backend: str = "auto",
    executor: Executor | None = None,
    taxonomy: PathLike | None = None,
    taxids: PathLike | None = None,
    k: int | None = None,
    window: int | None = None,
    sketch_size: int | None = None,
    max_locations: int | None = None,
    bucket_size: int | None = None,
    layout: str | None = None,
    interleaved: bool | None = None,
    ssd: SsdChoice = DEFAULT_SSD,
    host: PathLike = DEFAULT_HOST,
    settings: Settings | None = None,
    placement: Placement = "storage",
    threads: int | None = None,
    memory: int | str | None = None,
    report: PathLike | None = None,
    progress: bool | None = None,
) -> Run:
    """Give every read a taxon on a chain of simulated GPUs, and return the answer with its cost.

    The options from `interleaved` on are those of `filter_reads`.

    Args:
        database: A file from `build_database`; or, with `taxonomy`, genomes to build on the fly.
        out: A line for each read or pair, in input order, starting with Kraken's four columns.
        kreport: A Kraken report.
        cami: A CAMI profile.
        krona: Text for Krona.
        composition: A CSV file of `result.composition(rank)`.
        expected: A mixture's recipe. The summary then gives `result.mixture(expected, rank)`.
        preset: "default" or "paper". By default, the database's.
        min_hits: What a call needs. By default that goes with the read's length.
        coverage_filter: A quantile, such as 0.1. The reads are classified a second time, without
            that share of the genomes that had reads, the least covered first.
        keep_calls: Whether the result can give each read's call, and coverage. Past 16 MiB, the
            calls wait in a temporary file.
        gpus: How many simulated GPUs share the database. By default, the fewest that hold it.
        backend: Where the real kernels run: "cpu", "cuda", or "auto" for a GPU if one is usable.
        executor: A `concurrent.futures.Executor` or a Dask client to search the tables on. Its
            workers must see the database's file.
        taxonomy: On the fly: as for `build_database`, like the options down to `max_locations`.
        bucket_size: On the fly: the locations in a slot of the hash table, from 1 to 8.
        layout: On the fly: "soa" or "aos".
        memory: A limit on real memory. Past it, tables are loaded one after another.

    Raises:
        GenstoreError: For any bad option or file. No output is then left behind.
    """
    sizes = {"k": k, "window": window, "sketch_size": sketch_size, "max_locations": max_locations}
    executor, quantile = as_executor(executor), _quantile(coverage_filter)
    genomes: Survey | Genomes | None = None
    if taxonomy is not None:  # a joined pipeline has chosen its genomes already
        genomes = database if isinstance(database, Genomes) else Survey(database, taxonomy, taxids)
    shape = _shape(genomes is not None, taxids, bucket_size, layout)
    with open_workspace(
        genomes.inputs if genomes else listed(database),
        reads,
        reads2,
        interleaved=interleaved,
        ssd=ssd,
        host=host,
        settings=settings,
        placement=placement,
        threads=threads,
        memory=memory,
        report=report,
        progress=progress,
    ) as workspace:
        calls_file, *files = (
            None if path is None else workspace.outputs.open(path)
            for path in (out, kreport, cami, krona, composition)
        )
        machine = workspace._config.gpu_config
        room = Memory.of(workspace._config, shape if genomes else None)
        choices = range(1, machine.links.gpus + 1)
        if gpus is not None:
            machine.first(count := quantities.whole("gpus", gpus))
            choices = range(count, count + 1)
        left_out = []
        if genomes is None:
            opened = Database.open(_one_file(database))
            Parameters.chosen(opened.parameters, **sizes)  # any that are given must agree
        else:
            parameters = Parameters.chosen(None, preset=preset, **sizes)
            limits = workspace.workers, workspace.budget
            if isinstance(genomes, Survey):
                genomes = genomes.genomes(workspace.workers.map)
            left_out = left_out_in_words(genomes.left_out)
            opened = Builder(parameters, *limits, backend, executor, shape).in_memory(genomes)
        tree = opened.catalogue.taxonomy
        recipe = compositions.ingredients(tree, {} if expected is None else expected, rank)
        search = Search(opened, Querying.chosen(opened.parameters, preset, min_hits))
        shares = place(opened, room, choices)

        def finish(result: ClassifyResult) -> None:
            if left_out:
                result._remarks["left out"] = "; ".join(left_out)
            if expected is not None:
                found = compositions.quantify(tree, result._reads, rank)
                text = "summed deviation {:.2%}, false positives {:.2%}"
                result._remarks["mixture"] = text.format(*compositions.errors(found, recipe))

        job = _Job(workspace, search, shares, backend, executor, keep_calls)
        run = job.run(calls_file, quantile, finish)
        _write_reports(run.result, files, Path(display_name(workspace.sample.paths[0])).name, rank)
        return workspace.reported(run)


def _quantile(given: float | None) -> float | None:
    if given is None:
        return None
    if not 0 <= (quantile := quantities.parse("coverage_filter", given)) < 1:
        raise ConfigError(f"coverage_filter is a share from 0 to below 1, got {given!r}")
    return quantile or None


def _shape(
    on_the_fly: bool, taxids: PathLike | None, bucket_size: int | None, layout: str | None
) -> TableShape:
    if not on_the_fly and (taxids, bucket_size, layout) != (None, None, None):
        raise ConfigError(
            "taxids, bucket_size and layout are for building on the fly, which takes a taxonomy"
        )
    usual = TableShape()
    bucket = usual.bucket if bucket_size is None else quantities.whole("bucket_size", bucket_size)
    if bucket > MAX_BUCKET:
        raise ConfigError(f"bucket_size must be from 1 to {MAX_BUCKET}, got {bucket}")
    return TableShape(bucket, choose("layout", layout or usual.layout, LAYOUTS))


def _one_file(database: Files) -> PathLike:
    if len(paths := listed(database)) != 1:
        raise ConfigError("give one database, or genomes with a taxonomy")
    return paths[0]


def _write_reports(
    result: ClassifyResult, files: Sequence[Output | None], sample: str, rank: str
) -> None:
    writers: list[Callable[[], bytes]] = [
        result._kraken_report,
        lambda: result._cami_profile(sample),
        result._krona_text,
        lambda: as_csv(
            compositions.COLUMNS, compositions.rows(result._taxonomy, result._reads, rank)
        ),
    ]
    for file, writer in zip(files, writers, strict=True):
        if file is not None:
            file.write(writer())


@dataclass(frozen=True)
class _Job:
    """The rounds of one run: building on the fly, measuring coverage, and classifying."""

    workspace: Workspace
    search: Search
    shares: Sequence[Share]
    backend: str
    executor: Executor | None
    keep_calls: bool

    def run(
        self, out: Output | None, quantile: float | None, finish: Callable[[ClassifyResult], None]
    ) -> Run:
        sample, database = self.workspace.sample, self.search.database
        keep = self.keep_calls or quantile is not None
        passes = [Classifier(self.search, self.shares, None if quantile else out, keep)]

        def rounds() -> Generator[list[Stage], None, None]:
            if database.path is None:
                yield passes[0].building()
            if quantile is None:
                yield from self._round(passes[0], "reads", sample.batches("classifying"))
                return
            with TwoPasses.over(sample) as twice:
                yield from self._round(passes[0], "reads", twice.first())
                removed = passes[0].result._least_covered(quantile)
                search = replace(self.search, excluded=removed)
                passes.append(Classifier(search, self.shares, out, self.keep_calls))
                passes[1].result._follow(passes[0].result, removed)
                again = (batch for batch, _ in twice.second("classifying"))
                yield from self._round(passes[1], "reads again", again)

        def result() -> ClassifyResult:
            finish(passes[-1].result)
            return passes[-1].result

        accounts = passes[0].accounts
        accounts["scales_with"] |= {"reads again": "reads"}
        name = f"MetaCache{'' if database.path else ' on the fly'}, {len(self.shares)} GPU(s)"
        with closing(rounds()) as each:
            # Without a loop, a wrong name in the settings is noticed before the work.
            graph = {"rounds": each} if quantile or not database.path else {"stages": next(each)}
            return self.workspace.simulate(Pipeline(name, result=result, **graph | accounts))

    def _round(
        self, classifier: Classifier, name: str, batches: Iterable[Batch]
    ) -> Iterator[list[Stage]]:
        search, budget, workers = classifier.search, self.workspace.budget, self.workspace.workers
        fits = not budget.limited or search.loading_bytes(self.shares) <= budget.room
        if fits and (self.executor is None or search.database.path is None):
            backend = choose_backend(self.backend, workers)
            with closing(search.load(search.pieces(self.shares), backend)) as chain:
                reads = Dataset(name, ((batch, nbytes_of(batch)) for batch in batches))
                yield [classifier.stages(reads, chain)]
        else:
            turns = Turns(search, self.shares, budget, workers, self.backend, self.executor)
            yield [classifier.stages_in_turns(name, batches, turns)]
