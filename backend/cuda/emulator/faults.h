// Variables of the environment make the stand-in into a machine with a fault.
//
//   EMULATOR_DRIVER          the driver's version of CUDA, such as 12020. It refuses a later major version's code
//   EMULATOR_CAPABILITY      what the GPU claims to be, such as 75. Only sm_8x kernels run
//   EMULATOR_INIT_STATUS     what cuInit returns
//   EMULATOR_CONTEXT_STATUS  what retaining the context returns
//   EMULATOR_FAULT_FILE      once this file exists, the GPU has a sticky error
//   EMULATOR_LT_FAILS        where cuBLASLt fails: 0 for its handle, 1 for a plan, 2 for a launch
#pragma once
#include <cstdlib>

inline int setting(const char* name, int otherwise) { return getenv(name) ? atoi(getenv(name)) : otherwise; }
inline int driver_version() { return setting("EMULATOR_DRIVER", 13000); }
