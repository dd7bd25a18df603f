// A fiber for each thread of a block, and the few runtime calls that the kernels and the harness make.
// With CUDA_ON_HOST_REVERSE set, blocks and threads run last to first, which must give the same bits.
#include "cuda_on_host.h"

#include <sanitizer/common_interface_defs.h>
#include <ucontext.h>

#include <cstdio>
#include <cstdlib>
#include <memory>
#include <vector>

uint3 threadIdx, blockIdx;
dim3 gridDim;

namespace {

constexpr size_t kStackBytes = 128 << 10;
constexpr unsigned kMaxThreads = 1024, kMaxGridSide = 65535;

struct Fiber {
  std::unique_ptr<char[]> stack;
  void* resume_at[5];  // for __builtin_setjmp, which unlike swapcontext makes no system call
  bool at_barrier = false;
};

Fiber fibers[kMaxThreads];
Fiber* running = nullptr;
void* scheduler[5];
const void* scheduler_stack;
size_t scheduler_stack_bytes;
const std::function<void()>* kernel;
cudaError_t last_error = cudaSuccess;
using Graph = std::vector<std::function<void()>>;
Graph* capturing = nullptr;
int launches = 0;

[[noreturn]] void fail(const char* reason) {
  std::fprintf(stderr, "cuda_on_host: %s\n", reason);
  std::abort();
}

// Uninstrumented: on seeing a jump, AddressSanitizer would forget the red zones of the frames left waiting.
#define SWITCHES __attribute__((noinline, no_sanitize("address", "undefined")))

SWITCHES void jump(void** to) { __builtin_longjmp(to, 1); }

SWITCHES void yield() {
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, scheduler_stack, scheduler_stack_bytes);
  if (!__builtin_setjmp(running->resume_at)) jump(scheduler);
  __sanitizer_finish_switch_fiber(fake_stack, &scheduler_stack, &scheduler_stack_bytes);
}

SWITCHES void fiber_main() {
  __sanitizer_finish_switch_fiber(nullptr, &scheduler_stack, &scheduler_stack_bytes);
  for (;;) {
    (*kernel)();
    running->at_barrier = false;
    yield();
  }
}

// Runs a thread to its next barrier or to its end.
SWITCHES void resume(unsigned thread) {
  static ucontext_t start;
  threadIdx = {thread, 0, 0};
  running = &fibers[thread];
  const bool fresh = !running->stack;
  if (fresh) {
    running->stack.reset(new char[kStackBytes]);
    getcontext(&start);
    start.uc_stack = {running->stack.get(), 0, kStackBytes};
    makecontext(&start, fiber_main, 0);
  }
  void* fake_stack = nullptr;
  __sanitizer_start_switch_fiber(&fake_stack, running->stack.get(), kStackBytes);
  if (!__builtin_setjmp(scheduler)) fresh ? void(setcontext(&start)) : jump(running->resume_at);
  __sanitizer_finish_switch_fiber(fake_stack, nullptr, nullptr);
}

// Each thread runs as far as it can before the next starts, so a missing barrier gives a wrong result.
void run_block(unsigned threads, bool reverse) {
  for (unsigned waiting = threads; waiting;) {
    if (waiting != threads) fail("only some threads of a block reached a barrier");
    waiting = 0;
    for (unsigned i = 0; i < threads; ++i) {
      resume(reverse ? threads - 1 - i : i);
      waiting += running->at_barrier;
    }
  }
}

}  // namespace

void __syncthreads() {
  running->at_barrier = true;
  yield();
}

void run_grid(dim3 grid, dim3 block, const std::function<void()>& thread) {
  if (block.y != 1 || block.z != 1) fail("only one-dimensional blocks are emulated");
  const size_t blocks = size_t(grid.x) * grid.y * grid.z;
  if (!blocks || !block.x || block.x > kMaxThreads || grid.y > kMaxGridSide || grid.z > kMaxGridSide) {
    last_error = cudaErrorInvalidConfiguration;
    return;
  }
  const bool reverse = std::getenv("CUDA_ON_HOST_REVERSE");
  kernel = &thread;
  gridDim = grid;
  for (size_t i = 0; i < blocks; ++i) {
    const size_t index = reverse ? blocks - 1 - i : i;
    blockIdx = {unsigned(index % grid.x), unsigned(index / grid.x % grid.y), unsigned(index / grid.x / grid.y)};
    run_block(block.x, reverse);
  }
}

void enqueue(std::function<void()> launch) {
  ++launches;
  capturing ? capturing->push_back(std::move(launch)) : launch();
}

extern "C" {
int cuda_on_host_launches() { return launches; }
int cluie_cuda_begin_capture(cudaStream_t) { return capturing = new Graph, 0; }
int cluie_cuda_end_capture(cudaStream_t, cudaGraphExec_t* graph) { return *graph = cudaGraphExec_t(std::exchange(capturing, nullptr)), 0; }
int cluie_cuda_launch_graph(cudaGraphExec_t graph, cudaStream_t) {
  for (const auto& launch : *reinterpret_cast<Graph*>(graph)) launch();
  return 0;
}
int cluie_cuda_destroy_graph(cudaGraphExec_t graph) { return delete reinterpret_cast<Graph*>(graph), 0; }
cudaError_t cudaStreamCreate(cudaStream_t* stream) { return *stream = nullptr, cudaSuccess; }
cudaError_t cudaStreamDestroy(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaMalloc(void** memory, size_t bytes) { return (*memory = std::malloc(bytes)) ? cudaSuccess : cudaErrorMemoryAllocation; }
cudaError_t cudaFree(void* memory) { return std::free(memory), cudaSuccess; }
cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) { return std::memcpy(to, from, bytes), cudaSuccess; }
cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t) { return enqueue([=] { std::memset(to, value, bytes); }), cudaSuccess; }
const char* cluie_cuda_error_text(int error) { return error == cudaErrorInvalidValue ? "invalid argument" : "invalid launch"; }
}
