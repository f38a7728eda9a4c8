// For *.isa.cpp files and their headers, which are compiled once for each path (see path.h):
//
//   #include ...  // Every include comes first.
//   HANS_NPU_PATH_BEGIN
//   namespace ns::HANS_NPU_PATH { ... }
//   HANS_NPU_PATH_END
//
// HANS_NPU_PATH is the path's name, and HANS_NPU_PATH_<NAME> is defined.
//
// Only code between BEGIN and END may use the wider instructions. With -mavx2 on the whole file,
// inline functions from shared headers would use them too, and the linker might keep that copy for
// all callers. For the same reason, whatever stands between the two is in the path's namespace.
#pragma once

#include "op_cpu/path.h"

#if defined(HANS_NPU_PATH_AVX512BW) || defined(HANS_NPU_PATH_AVX512)
#define HANS_NPU_512_BITS
#endif

// A compiler that ships this header has an assembler that knows AMX and AVX-512's bf16 products.
#if defined(HANS_NPU_PATH_AVX512) && __has_include(<amxtileintrin.h>)
#define HANS_NPU_BFLOAT16_UNITS
#endif

#if defined(HANS_NPU_PATH_AVX2) || defined(HANS_NPU_512_BITS)
// GCC 12 warns about the vectors that its own intrinsics leave undefined on purpose.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#elif defined(HANS_NPU_PATH_NEON)
#include <arm_neon.h>
#endif

#if defined(HANS_NPU_PATH_AVX2)
#define HANS_NPU_PATH_FEATURES "avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt"
#elif defined(HANS_NPU_PATH_AVX512BW)
#define HANS_NPU_PATH_FEATURES \
  "avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512vl,avx512dq"
#elif defined(HANS_NPU_PATH_AVX512)
// A file may define this first, and then checks at run time that the processor has them.
#if !defined(HANS_NPU_MORE_FEATURES) || !defined(HANS_NPU_BFLOAT16_UNITS)
#undef HANS_NPU_MORE_FEATURES
#define HANS_NPU_MORE_FEATURES
#endif
#define HANS_NPU_PATH_FEATURES                                                         \
  "avx2,fma,f16c,bmi,bmi2,lzcnt,popcnt,avx512f,avx512bw,avx512vl,avx512dq,avx512vbmi," \
  "avx512vbmi2" HANS_NPU_MORE_FEATURES
#endif

#define HANS_NPU_PRAGMA_TEXT(...) _Pragma(#__VA_ARGS__)
#define HANS_NPU_PRAGMA(...) HANS_NPU_PRAGMA_TEXT(__VA_ARGS__)

#if !defined(HANS_NPU_PATH_FEATURES)
#define HANS_NPU_PATH_BEGIN
#define HANS_NPU_PATH_END
#elif defined(__clang__)
#define HANS_NPU_PATH_BEGIN \
  HANS_NPU_PRAGMA(          \
      clang attribute push(__attribute__((target(HANS_NPU_PATH_FEATURES))), apply_to = function))
#define HANS_NPU_PATH_END HANS_NPU_PRAGMA(clang attribute pop)
#else
#define HANS_NPU_PATH_BEGIN \
  HANS_NPU_PRAGMA(GCC push_options) HANS_NPU_PRAGMA(GCC target(HANS_NPU_PATH_FEATURES))
#define HANS_NPU_PATH_END HANS_NPU_PRAGMA(GCC pop_options)
#endif

#define HANS_NPU_INLINE inline __attribute__((always_inline))
