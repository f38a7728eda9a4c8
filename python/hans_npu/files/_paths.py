"""What the calls on paths return and raise, under the names that the first release pickled."""

from hans_npu.files._summary import DamagedFilesError, FileSummary, Summary

__all__ = ["DamagedFilesError", "FileSummary", "Summary"]
