// The part of the CUDA driver that Trident calls. Work is done at once, unless it is being captured,
// or is in the default stream, where it stays until something waits for it.
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <functional>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "faults.h"
#include "threads.h"

namespace {

enum Status { SUCCESS, OUT_OF_MEMORY = 2, INVALID_IMAGE = 200, LAUNCH_FAILED = 719, CAPTURE_INVALIDATED = 901 };
constexpr size_t TOTAL_BYTES = 8ull << 30, PAGE = 4096;

typedef std::vector<std::function<int()>> Graph;
struct Stream { Graph* capture; int epoch; };
struct LaunchConfig { unsigned grid[3], block[3], shared_bytes; Stream* stream; };

std::mutex device;
std::map<char*, size_t> allocations;
size_t used_bytes;
Graph deferred;                 // the default stream
std::atomic<int> epoch, stuck;  // how often the context was synchronised, and the sticky error

bool is_default(Stream* s) { return s <= (Stream*)PAGE; }

int submit(Stream* s, std::function<int()> work) {
  if (!is_default(s) && s->capture) return s->capture->push_back(work), s->epoch == epoch ? SUCCESS : CAPTURE_INVALIDATED;
  std::lock_guard<std::mutex> lock(device);
  if (is_default(s)) return deferred.push_back(work), stuck.load();
  return stuck ? stuck.load() : stuck = work();
}

int synchronize(Stream* s) {
  std::lock_guard<std::mutex> lock(device);
  if (is_default(s))
    for (auto& work : std::exchange(deferred, {})) stuck = stuck ? stuck.load() : work();
  if (const char* trigger = getenv("EMULATOR_FAULT_FILE"); trigger && access(trigger, F_OK) == 0) stuck = LAUNCH_FAILED;
  return stuck;
}

size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

}  // namespace

#define SUCCEEDS(name) int name() { return SUCCESS; }

extern "C" {

SUCCEEDS(cuCtxPushCurrent_v2) SUCCEEDS(cuCtxPopCurrent_v2) SUCCEEDS(cuFuncSetAttribute) SUCCEEDS(cuModuleUnload)

int cuInit() { return setting("EMULATOR_INIT_STATUS", SUCCESS); }
int cuGetErrorString(int, const char** text) { return *text = "the emulator failed", SUCCESS; }
int cuDriverGetVersion(int* version) { return *version = driver_version(), SUCCESS; }
int cuDeviceGetCount(int* count) { return *count = 1, SUCCESS; }
int cuDeviceGet(int* ordinal) { return *ordinal = 0, SUCCESS; }
int cuDeviceGetName(char* name) { return strcpy(name, "an emulated GPU"), SUCCESS; }
int cuDevicePrimaryCtxRetain(void** context) { return *context = &device, setting("EMULATOR_CONTEXT_STATUS", SUCCESS); }
int cuEventElapsedTime(float* milliseconds) { return *milliseconds = 1, SUCCESS; }
int cuMemGetInfo_v2(size_t* free, size_t* total) { return *free = TOTAL_BYTES - used_bytes, *total = TOTAL_BYTES, SUCCESS; }

int cuDeviceGetAttribute(int* value, int which) {
  constexpr int PROCESSORS = 16, MAJOR = 75, MINOR = 76, SHARED_BYTES = 97;
  const int capability = setting("EMULATOR_CAPABILITY", 80);
  return *value = which == PROCESSORS ? 8 : which == MAJOR ? capability / 10 : which == MINOR ? capability % 10 : which == SHARED_BYTES ? 163 << 10 : 0, SUCCESS;
}

// Memory starts as NaN, and ends at a page that cannot be touched.
int cuMemAlloc_v2(char** address, size_t bytes) {
  std::lock_guard<std::mutex> lock(device);
  if (bytes > TOTAL_BYTES - used_bytes) return OUT_OF_MEMORY;
  const size_t whole = round_up(bytes = round_up(bytes, 256), PAGE);
  char* start = (char*)mmap(nullptr, whole + PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return OUT_OF_MEMORY;
  mprotect(start + whole, PAGE, PROT_NONE);
  memset(*address = start + whole - bytes, 0xff, std::min<size_t>(bytes, 64 << 20));
  return used_bytes += allocations[*address] = bytes, SUCCESS;
}
int cuMemFree_v2(char* address) {
  std::lock_guard<std::mutex> lock(device);
  const size_t bytes = allocations[address], whole = round_up(bytes, PAGE);
  return munmap(address + bytes - whole, whole + PAGE), used_bytes -= bytes, allocations.erase(address), SUCCESS;
}
int cuMemHostAlloc(void** address, size_t bytes) { return *address = malloc(bytes), SUCCESS; }
int cuMemFreeHost(void* address) { return free(address), SUCCESS; }
int cuMemcpyAsync(void* to, void* from, size_t bytes, Stream* s) { return submit(s, [=] { return memmove(to, from, bytes), SUCCESS; }); }
int cuMemsetD8Async(void* to, unsigned char value, size_t bytes, Stream* s) { return submit(s, [=] { return memset(to, value, bytes), SUCCESS; }); }

int cuStreamCreate(Stream** s) { return *s = new Stream(), SUCCESS; }
int cuStreamDestroy_v2(Stream* s) { return delete s, SUCCESS; }
int cuStreamBeginCapture_v2(Stream* s) { return s->capture = new Graph, s->epoch = epoch, SUCCESS; }
int cuStreamEndCapture(Stream* s, Graph** graph) { return *graph = s->capture, s->capture = nullptr, s->epoch == epoch ? SUCCESS : CAPTURE_INVALIDATED; }
int cuStreamSynchronize(Stream* s) { return synchronize(s); }
int cuCtxSynchronize() { return epoch++, synchronize(nullptr); }
// An event says whether it was recorded in the default stream, the only one that can be behind.
int cuEventCreate(bool** event) { return *event = new bool(), SUCCESS; }
int cuEventDestroy_v2(bool* event) { return delete event, SUCCESS; }
int cuEventRecord(bool* event, Stream* s) { return *event = is_default(s), SUCCESS; }
int cuStreamWaitEvent(Stream* s, bool* event) { return *event && !is_default(s) ? synchronize(nullptr) : SUCCESS; }
int cuGraphInstantiateWithFlags(Graph** copy, Graph* graph) { return *copy = new Graph(*graph), SUCCESS; }
int cuGraphDestroy(Graph* graph) { return delete graph, SUCCESS; }
int cuGraphExecDestroy(Graph* graph) { return delete graph, SUCCESS; }
int cuGraphLaunch(Graph* graph, Stream* s) {
  for (auto& work : *graph)
    if (const int status = submit(s, work)) return status;
  return SUCCESS;
}

int cuModuleLoadData(void** module, const char* cubin) {
  return atoi(cubin) <= driver_version() / 1000 && (*module = dlopen(strchr(cubin, '/'), RTLD_NOW)) ? SUCCESS : INVALID_IMAGE;
}
int cuModuleGetFunction(void** function, void* module) { return *function = module, SUCCESS; }
int cuLaunchKernelEx(const LaunchConfig* config, void* module, const long** parameters) {
  const auto enter = (void (*)(const void*))dlsym(module, "enter");
  const std::vector<long> args(parameters[0], parameters[0] + *(int*)dlsym(module, "args_bytes") / sizeof(long));
  return submit(config->stream, [=, c = *config] { return run_grid(enter, args.data(), c.grid[0], c.block[0], c.shared_bytes) ? SUCCESS : LAUNCH_FAILED; });
}
}
