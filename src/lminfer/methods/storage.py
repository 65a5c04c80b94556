"""Methods of the model."""

from lminfer.engine.fit import Fit
from lminfer.storage import combining, record


class Storage(Fit):
    save = record.save
    update = combining.update
