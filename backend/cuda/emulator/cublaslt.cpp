// A cuBLASLt that always fails, sooner or later.
#include "faults.h"

static int fails_from(int stage) { return setting("EMULATOR_LT_FAILS", 0) <= stage ? 15 : 0; }

#define SUCCEEDS(name) int cublasLt##name() { return 0; }

extern "C" {

SUCCEEDS(Destroy) SUCCEEDS(MatmulDescCreate) SUCCEEDS(MatmulDescDestroy) SUCCEEDS(MatrixLayoutCreate) SUCCEEDS(MatrixLayoutSetAttribute)
SUCCEEDS(MatrixLayoutDestroy) SUCCEEDS(MatmulPreferenceCreate) SUCCEEDS(MatmulPreferenceSetAttribute) SUCCEEDS(MatmulPreferenceDestroy)

long cublasLtGetVersion() { return 130000; }
int cublasLtCreate(long* handle) { return *handle = 1, fails_from(0); }
int cublasLtMatmulAlgoGetHeuristic(long, long, long, long, long, long, long, int, void*, int* found) { return *found = 1, fails_from(1); }
int cublasLtMatmul() { return fails_from(2); }
}
