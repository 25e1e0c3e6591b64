"""Pages, figures and TextGrids for people to look at."""

from kouyin.report.evaluation_page import write_figures, write_report
from kouyin.report.explanation_page import write_explanation

__all__ = ["write_explanation", "write_figures", "write_report"]
