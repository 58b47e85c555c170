"""How often the verdict's first sentence is the same over 20 seeds of one study.

python benchmarks/audit_stability.py STUDY [PERMUTATIONS]
"""

import sys
from collections import Counter

import gazefold

if __name__ == "__main__":
    study = gazefold.read_study(sys.argv[1])
    cohort, headlines = gazefold.load_cohort(study), Counter()
    audit = study.audit.model_copy(update={"permutations": int(sys.argv[2])} if sys.argv[2:] else {})
    for seed in range(20):
        config = study.model_copy(
            update={"audit": audit, "evaluation": study.evaluation.model_copy(update={"seed": seed})}
        )
        result = gazefold.audit_evaluation(gazefold.cross_validate(config, cohort))
        headlines[result.verdict["auto"][0]] += 1
    for headline, count in headlines.most_common():
        print(f"{count:2} {headline}")
