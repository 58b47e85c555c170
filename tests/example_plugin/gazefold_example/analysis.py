"""An analysis of a cohort."""

import gazefold


class FixationCount(gazefold.Result):
    fixation_count: int


class FixationCountAnalysis(gazefold.Analysis):
    name = "fixation-count"
    input_type = gazefold.Cohort

    def is_applicable(self, cohort):
        return cohort.recordings.fixations is not None

    def compute(self, cohort):
        return FixationCount(fixation_count=cohort.recordings.fixations.height)

    def build_section(self, result, cohort):
        return gazefold.Section(__package__, "fixation_count.html", {"result": result})
