"""The options that say how to read the user's records and files, shared by every command that does."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from isoup.learners.errors import UserError
from isoup.learners.settings import Task
from isoup.pipelines.cli.terminal import say
from isoup.producers.fields import KEY, EmptyLabels, Mapping
from isoup.producers.label_values import LabelValues
from isoup.producers.reading import FileFormat, Reading

if TYPE_CHECKING:
    from isoup.learners.model import Model
    from isoup.producers.source import Source

FILE_HELP = (
    "ARFF, CSV, JSON, Parquet, fastText or LIBSVM (also .gz, .bz2, .xz), or a name from `isoup datasets`."
)
FileArgument = Annotated[str, typer.Argument(metavar="FILE", help=FILE_HELP)]
TaskOption = Annotated[Task, typer.Option(help="Whether the rows have labels or real targets.")]


field_option = partial(typer.Option, rich_help_panel="Fields")
file_option = partial(typer.Option, rich_help_panel="File")


@dataclass(frozen=True)
class FieldOptions:
    id_field: Annotated[
        str | None,
        field_option(
            metavar="PATH",
            show_default="id",
            help=f"Column or dotted path of the id; {KEY} is the Kafka key.",
        ),
    ] = None
    text_field: Annotated[
        list[str] | None, field_option(metavar="PATH", show_default="text", help="Raw text. Repeatable.")
    ] = None
    feature_field: Annotated[
        list[str] | None,
        field_option(metavar="PATH", help="A number or category, or an object or list of them. Repeatable."),
    ] = None
    labels_field: Annotated[
        list[str] | None,
        field_option(
            metavar="PATH",
            show_default="labels",
            help="The labels. Repeat it for fields of one label, one 0/1 flag or one target each.",
        ),
    ] = None
    label_separator: Annotated[
        str | None,
        field_option(
            metavar="CHARS",
            show_default=",;| in CSV; none in JSON",
            help="What parts the labels in a string; '' for nothing.",
        ),
    ] = None
    label_values: Annotated[
        LabelValues | None,
        field_option(
            show_default="as the values show",
            help="Whether they are names, flags (1, 0, and -1 for unknown) or signs (1 and -1).",
        ),
    ] = None
    empty_labels: Annotated[
        EmptyLabels | None,
        field_option(
            show_default="unlabelled",
            help="Whether empty labels mean not labelled yet, or that none applies.",
        ),
    ] = None
    add_field: Annotated[
        str | None, field_option(metavar="PATH", help="Labels that a person added to those shown.")
    ] = None
    remove_field: Annotated[
        str | None, field_option(metavar="PATH", help="Labels that a person removed from those shown.")
    ] = None
    reviewed_field: Annotated[
        str | None, field_option(metavar="PATH", help="Set when a person has checked the whole labelset.")
    ] = None
    keep_field: Annotated[
        list[str] | None,
        field_option(metavar="PATH", help="Copied into the labelset, under fields. Repeatable."),
    ] = None

    def mapping(self) -> Mapping:
        paths = (self.text_field, self.feature_field, self.labels_field, self.keep_field)
        texts, features, labels, keep = (tuple(dict.fromkeys(given or ())) for given in paths)
        edits = self.add_field, self.remove_field, self.reviewed_field
        for path in (*labels, *filter(None, edits)):
            for other in texts + features:
                if f"{path}.".startswith(f"{other}.") or other.startswith(f"{path}."):
                    raise UserError(f"the field {other!r} would show the model the labels in {path!r}")
        return Mapping(
            self.id_field,
            texts,
            features,
            labels,
            self.label_separator,
            self.empty_labels,
            *edits,
            self.label_values,
            keep,
        )


DataDir = Annotated[
    Path | None,
    file_option(metavar="DIR", show_default="the user's cache", help="Where the named datasets are kept."),
]


@dataclass(frozen=True)
class SourceOptions(FieldOptions):
    labels: Annotated[
        str | None,
        file_option(metavar="XML|COUNT", help="A Mulan XML file, or a count: 6 (first six), -6 (last six)."),
    ] = None
    shuffle: Annotated[
        int | None, file_option(min=0, metavar="SEED", help="Shuffle the file first, in memory.")
    ] = None
    skip: Annotated[int, file_option(min=0, metavar="N", help="Leave out the first N rows.")] = 0
    limit: Annotated[int | None, file_option(min=0, metavar="N", help="Take at most N rows of the file.")] = (
        None
    )
    repeat: Annotated[int, file_option(min=1, metavar="N", help="Go through those rows N times.")] = 1
    label_delay: Annotated[
        int, file_option(min=0, metavar="N", help="Send each row unlabelled, and its labels N rows later.")
    ] = 0
    file_format: Annotated[
        FileFormat | None, file_option(show_default="by the suffix", help="The format of FILE.")
    ] = None
    header: Annotated[
        str | None, file_option(metavar="NAME,NAME", help="The columns of a CSV file that has no header.")
    ] = None
    decimal: Annotated[
        Literal[".", ","] | None,
        file_option(show_default="as the first rows show", help="CSV's decimal mark."),
    ] = None
    date_format: Annotated[
        str | None,
        file_option(metavar="FORMAT", show_default="as the first rows show", help="Its dates: %d/%m/%Y."),
    ] = None
    data_dir: DataDir = None

    def open(
        self,
        file: str | Path,
        task: Task = Task.CLASSIFICATION,
        first_id: int = 0,
        labelled: bool = True,
        model: "Model | None" = None,
    ) -> "Source":
        """Unless `labelled`, the file's labels are not read. A saved `model` brings its own field options."""
        from isoup.producers.datasets import named
        from isoup.producers.saved_fields import mapping_for
        from isoup.producers.source import Selection, Source

        selection = Selection(self.shuffle, self.skip, self.limit, self.repeat, self.label_delay)
        if not Path(file).is_file() and (dataset := named(str(file))):
            reading, paths = dataset.reading(task), dataset.fetch(self.data_dir, announce=say)
            return Source(paths, reading, selection, first_id, dataset.name)
        mapping = mapping_for(model.featuriser, self.mapping()) if model else self.mapping()
        header = tuple(name.strip() for name in self.header.split(",")) if self.header else ()
        saved = model.featuriser.fields if model else {}
        reading = Reading(
            task,
            mapping,
            self.labels,
            self.file_format,
            self.decimal,
            self.date_format,
            labelled,
            header,
            saved,
        )
        return Source([Path(file)], reading, selection, first_id)
