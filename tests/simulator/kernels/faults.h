// The faults_*.cpp files have a faulty kernel for each check. `// <- kind: words` marks the line
// that must be reported, and what must be said. Those named cores_* run on four cores,
// and mixed_* on two groups.
#pragma once

#include "tests/simulator/kernels/cases.h"

// Each kernel is correct when its first argument is 0.
#define FAULTY (t[0] != 0)
