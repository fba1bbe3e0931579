"""The classifier as a pipeline: building on the fly, measuring coverage, and classifying."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, replace

from genstore import quantities
from genstore.io.genomes import Genomes, left_out_in_words
from genstore.io.output import Output
from genstore.io.sample import Batch, Sample, TwoPasses
from genstore.io.table import as_csv
from genstore.jobs import Job, Pipeline
from genstore.kernels.hashing.bucket_table import TableShape
from genstore.pipelines.classifying.building import Builder
from genstore.sim.graph import Stage
from genstore.sim.law import Law
from genstore.stages.classifying import composition as compositions
from genstore.stages.classifying.backend import Chain
from genstore.stages.classifying.classifier import Classifier, calls_shelf
from genstore.stages.classifying.composition import Recipe
from genstore.stages.classifying.cuda import choose_backend
from genstore.stages.classifying.database import ClassifyDatabase
from genstore.stages.classifying.placing import GpuShare, TableRoom, place
from genstore.stages.classifying.presets import Parameters
from genstore.stages.classifying.result import ClassifyResult
from genstore.stages.classifying.searching import Search, Turns


@dataclass(frozen=True)
class Reports:
    """A sample's `files`: its calls, then any first few of Kraken's report, Krona's and ours."""

    files: Sequence[Output | None]
    rank: str = "species"
    expected: Recipe | None = None

    def write(self, result: ClassifyResult) -> None:
        writers: list[Callable[[], bytes]] = [
            result._kraken_report,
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

    def pipeline(self, search: Search, sample: Sample, reports: Reports) -> Pipeline:
        """For one sample."""
        return self.pipeline_of_many(search, [sample], [reports], lambda results: results[0])

    def pipeline_of_many(
        self,
        search: Search,
        samples: Iterable[Sample],
        reports: Sequence[Reports],
        gathered: Callable[[list[ClassifyResult]], object],
        quantile: float | None = None,
        keep_calls: bool = True,
    ) -> Pipeline:
        """A sample is asked for when the one before it is closed. `gathered` makes the result."""
        database, tree = search.database, search.database.catalogue.taxonomy
        rank, expected = reports[0].rank, reports[0].expected
        recipe = compositions.ingredients(tree, expected or {}, rank)
        shares, shelf = place(database, self._room, self._choices), calls_shelf()
        outs, kept = [each.files[0] for each in reports], shelf if keep_calls else None
        first = (
            Classifier(search, shares, [None] * len(outs), shelf)
            if quantile
            else Classifier(search, shares, outs, kept)
        )
        results, twice = list(first.results), list[TwoPasses]()
        again = [f"reads again {i + 1}" if outs[1:] else "reads again" for i in range(len(outs))]

        def first_passes() -> Iterator[Iterator[Batch]]:
            for sample in samples:
                with sample:
                    if quantile:
                        twice.append(self._job.enter(TwoPasses.over(sample)))
                    yield twice[-1].first() if quantile else sample.batches("classifying")

        def rounds() -> Generator[list[Stage], None, None]:
            if database.path is None:
                yield first.building()
            with self._tables(search, shares) as tables:
                yield [first.stages("reads", first_passes(), tables)]
            # The coverage filter leaves each sample other genomes, and so other tables.
            for i, passes in enumerate(twice):
                removed = results[i]._least_covered(quantile or 0)
                narrowed = replace(search, excluded=removed)
                second = Classifier(narrowed, shares, [outs[i]], kept)
                second.results[0]._follow(results[i], removed)
                results[i] = second.results[0]
                batches = (batch for batch, _ in passes.second("classifying"))
                with self._tables(narrowed, shares) as tables:
                    yield [second.stages(again[i], [batches], tables)]

        def finished() -> object:
            for result, own in zip(results, reports, strict=True):
                if self._left_out:
                    result._remarks["left out"] = self._left_out
                if expected is not None:
                    found = compositions.quantify(tree, result._reads, rank)
                    text = "summed deviation {:.2%}, false positives {:.2%}"
                    result._remarks["mixture"] = text.format(*compositions.errors(found, recipe))
                own.write(result)
            return gathered(results)

        accounts, each = first.accounts, self._job.enter(closing(rounds()))
        # As a law, a second pass grows with the reads but does not add to their size.
        accounts["scales_with"] |= dict.fromkeys(again, Law({"reads": [(1, 1)]}))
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
