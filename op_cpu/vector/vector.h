// The primitives that compiler vectors lack. scalar.h says what each one does.
#pragma once

#if defined(HANS_NPU_PATH_AVX512)
#include "op_cpu/vector/avx512.h"
#elif defined(HANS_NPU_PATH_AVX512BW)
#include "op_cpu/vector/avx512bw.h"
#elif defined(HANS_NPU_PATH_AVX2)
#include "op_cpu/vector/avx2.h"
#elif defined(HANS_NPU_PATH_NEON)
#include "op_cpu/vector/neon.h"
#else
#include "op_cpu/vector/scalar.h"
#endif
