// The part of NVRTC that Trident calls. A cubin is the major version, and then the path of a shared
// library that g++ made.
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>

struct Program { std::string source, log, path; };

extern "C" {

int nvrtcVersion(int* major, int* minor) { return *major = MAJOR, *minor = MINOR, 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = MAJOR < 13 ? 3 : 5, 0; }
int nvrtcGetSupportedArchs(int* known) {
  const int all[] = {80, 86, 90, 100, 120};
  return memcpy(known, all, (MAJOR < 13 ? 3 : 5) * sizeof(int)), 0;
}
int nvrtcCreateProgram(Program** p, const char* source) { return *p = new Program{source}, 0; }
int nvrtcDestroyProgram(Program** p) { return delete *p, 0; }
int nvrtcGetProgramLogSize(Program* p, size_t* size) { return *size = p->log.size() + 1, 0; }
int nvrtcGetProgramLog(Program* p, char* log) { return strcpy(log, p->log.c_str()), 0; }
int nvrtcGetCUBINSize(Program* p, size_t* size) { return *size = p->path.size() + 3, 0; }
int nvrtcGetCUBIN(Program* p, char* cubin) { return strcpy(cubin, (std::to_string(MAJOR) + p->path).c_str()), 0; }

int nvrtcCompileProgram(Program* p) {
  constexpr int COMPILATION_FAILED = 6;
  p->path = BUILT "/" + std::to_string(std::hash<std::string>()(p->source)) + ".so";
  if (access(p->path.c_str(), F_OK) == 0) return 0;
  const std::string own = p->path + "." + std::to_string(gettid());
  std::ofstream(own + ".cpp") << p->source << "extern \"C\" { int args_bytes = sizeof(Args); void enter(const void* a) { run(*(const Args*)a); } }\n";
  // A misaligned access or an index beyond an array traps. Unique symbols would give kernels one another's shared arrays.
  const int status = system(("g++ -std=c++17 -Og -w -shared -fPIC -nostdlib -ffp-contract=off -fno-strict-aliasing -fwrapv -fno-gnu-unique -mf16c -mfma"
                             " -fsanitize=alignment,bounds -fsanitize-undefined-trap-on-error -include '" SOURCES "/device.h' '" +
                             own + ".cpp' '" BUILT "/libcuda.so.1' -lm -o '" + own + "' 2>'" + own + ".log'").c_str());
  p->log = (std::stringstream() << std::ifstream(own + ".log").rdbuf()).str();
  remove((own + ".log").c_str()), remove((own + ".cpp").c_str());
  return status == 0 && rename(own.c_str(), p->path.c_str()) == 0 ? 0 : COMPILATION_FAILED;
}
}
