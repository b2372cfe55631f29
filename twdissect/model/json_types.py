"""The ranges of values in JSON. They go into the schemas, and are not checked at run time."""

from typing import Annotated

from msgspec import Meta

Count = Annotated[int, Meta(ge=0)]
Ordinal = Annotated[int, Meta(ge=1)]
Port = Annotated[int, Meta(ge=0, le=65535)]
Seconds = Annotated[float, Meta(ge=0)]
Share = Annotated[float, Meta(ge=0, le=1)]
NonEmptyText = Annotated[str, Meta(min_length=1)]
Hex = Annotated[str, Meta(pattern=r"^([0-9a-f]{2}|\*\*)*$")]  # a secret byte is **
