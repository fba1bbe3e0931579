"""The classifier as a pipeline: building on the fly, measuring coverage, and classifying."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

from genstore import quantities
from genstore.io.genomes import Genomes, left_out_in_words
from genstore.io.output import Output
from genstore.io.paths import display_name
from genstore.io.sample import Sample, TwoPasses
from genstore.io.table import as_csv
from genstore.jobs import Job, Pipeline
from genstore.kernels.hashing.bucket_table import TableShape
from genstore.pipelines.classifying.building import Builder
from genstore.sim.graph import Stage
from genstore.stages.classifying import composition as compositions
from genstore.stages.classifying.backend import Chain
from genstore.stages.classifying.classifier import Classifier
from genstore.stages.classifying.composition import Recipe
from genstore.stages.classifying.cuda import choose_backend
from genstore.stages.classifying.database import ClassifyDatabase
from genstore.stages.classifying.placing import GpuShare, TableRoom, place
from genstore.stages.classifying.presets import Parameters
from genstore.stages.classifying.result import ClassifyResult
from genstore.stages.classifying.searching import Search, Turns


@dataclass(frozen=True)
class Reports:
    """`files` are for the calls, and for the first few of Kraken's, CAMI's, Krona's and our own."""

    files: Sequence[Output | None]
    rank: str = "species"
    expected: Recipe | None = None

    def write(self, result: ClassifyResult, sample: Sample) -> None:
        writers: list[Callable[[], bytes]] = [
            result._kraken_report,
            lambda: result._cami_profile(Path(display_name(sample.paths[0])).name),
            result._krona_text,
            lambda: as_csv(
                compositions.COLUMNS, compositions.rows(result._taxonomy, result._reads, self.rank)
            ),
        ]
        for file, writer in zip(self.files[1:], writers, strict=False):
            if file is not None:
                file.write(writer())


class GpuChain:
    """The simulated GPUs of a job. With a `shape`, their tables are built on the fly."""

    def __init__(
        self,
        job: Job,
        gpus: int | None,
        backend: str,
        executor: Executor | None = None,
        shape: TableShape | None = None,
    ) -> None:
        self._job, self._backend, self._executor = job, backend, executor
        self._room, machine = TableRoom.of(job.system, shape), job.system.gpu_config
        self._choices = range(1, machine.links.gpus + 1)
        if gpus is not None:
            machine.first(count := quantities.whole("gpus", gpus))
            self._choices = range(count, count + 1)
        self._left_out = ""

    def built(self, genomes: Genomes, parameters: Parameters) -> ClassifyDatabase:
        self._left_out, job = "; ".join(left_out_in_words(genomes.left_out)), self._job
        where = self._backend, self._executor, self._room.shape or TableShape()
        return Builder(parameters, job.workers, job.budget, *where).in_memory(genomes)

    def pipeline(
        self,
        search: Search,
        sample: Sample,
        reports: Reports,
        quantile: float | None = None,
        keep_calls: bool = True,
    ) -> Pipeline:
        database, tree, out = search.database, search.database.catalogue.taxonomy, reports.files[0]
        recipe = compositions.ingredients(tree, reports.expected or {}, reports.rank)
        shares = place(database, self._room, self._choices)
        passes = [
            Classifier(search, shares, None if quantile else out, keep_calls or bool(quantile))
        ]

        def rounds() -> Generator[list[Stage], None, None]:
            if database.path is None:
                yield passes[0].building()
            twice = self._job.enter(TwoPasses.over(sample)) if quantile else None
            batches = twice.first() if twice else sample.batches("classifying")
            with self._tables(search, shares) as tables:
                yield [passes[0].stages("reads", batches, tables)]
            if twice and quantile:
                removed = passes[0].result._least_covered(quantile)
                narrowed = replace(search, excluded=removed)
                passes.append(Classifier(narrowed, shares, out, keep_calls))
                passes[1].result._follow(passes[0].result, removed)
                batches = (batch for batch, _ in twice.second("classifying"))
                with self._tables(narrowed, shares) as tables:
                    yield [passes[1].stages("reads again", batches, tables)]

        def finished() -> ClassifyResult:
            result = passes[-1].result
            if self._left_out:
                result._remarks["left out"] = self._left_out
            if reports.expected is not None:
                found = compositions.quantify(tree, result._reads, reports.rank)
                text = "summed deviation {:.2%}, false positives {:.2%}"
                result._remarks["mixture"] = text.format(*compositions.errors(found, recipe))
            reports.write(result, sample)
            return result

        accounts, each = passes[0].accounts, self._job.enter(closing(rounds()))
        accounts["scales_with"] |= {"reads again": "reads"}
        name = f"MetaCache{'' if database.path else ' on the fly'}, {len(shares)} GPU(s)"
        # Without a loop, a wrong name in the settings is noticed before the work.
        graph = {"rounds": each} if quantile or not database.path else {"stages": next(each)}
        return Pipeline(name, result=finished, **graph | accounts)

    def _tables(
        self, search: Search, shares: Sequence[GpuShare]
    ) -> AbstractContextManager[Chain | Turns]:
        budget, workers = self._job.budget, self._job.workers
        fits = budget.fits(search.loading_bytes(shares))
        if fits and (self._executor is None or search.database.path is None):
            return closing(
                search.load(search.pieces(shares), choose_backend(self._backend, workers))
            )
        return nullcontext(Turns(search, shares, budget, workers, self._backend, self._executor))
