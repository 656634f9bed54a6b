// Enough of CUDA to run the kernels as host C++. Blocks run one after another. The threads of a
// block are coroutines that switch at barriers, in an order that alternates from block to block, so
// that a missing barrier changes the result.

#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#include <functional>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(threads)
#define __shared__ static thread_local

struct Dim {
    unsigned x, y;
};
static thread_local Dim threadIdx, blockIdx, blockDim, gridDim;

namespace shim {

[[noreturn]] static void fail(const char* why) {
    fprintf(stderr, "emulated kernel: %s\n", why);
    abort();
}

struct Thread {
    jmp_buf resume;
    std::vector<char> stack;
    bool done;
};

static thread_local std::vector<Thread> threads(256);
static thread_local Thread* running;
static thread_local jmp_buf scheduler;
static thread_local const std::function<void()>* body;
static thread_local bool votes, last_votes;

static void yield() {
    if (!_setjmp(running->resume)) _longjmp(scheduler, 1);
}

// A thread gets its stack once, and runs one body after another on it. A jump then switches
// threads without the system call that swapcontext makes.
static void run(Thread& thread) {
    running = &thread;
    if (_setjmp(scheduler)) return;
    if (!thread.stack.empty()) _longjmp(thread.resume, 1);
    ucontext_t context;
    getcontext(&context);
    thread.stack.resize(1 << 15);
    context.uc_stack.ss_sp = thread.stack.data();
    context.uc_stack.ss_size = thread.stack.size();
    makecontext(&context, [] { for (;;) (*body)(), running->done = true, yield(); }, 0);
    setcontext(&context);
}

static void run_block(bool reversed) {
    unsigned count = blockDim.x * blockDim.y;
    for (bool first_round = true;; first_round = false) {
        votes = false;
        for (unsigned i = 0; i < count; ++i) {
            unsigned id = reversed ? count - 1 - i : i;
            threadIdx = {id % blockDim.x, id / blockDim.x};
            if (first_round && i > 0 && threads[0].done) {
                // The first thread met no barrier, so the others need no stacks.
                running = nullptr;
                (*body)();
                continue;
            }
            if (first_round) threads[i].done = false;
            run(threads[i]);
            if (threads[i].done != threads[0].done) fail("only some threads reach a barrier");
        }
        if (threads[0].done) return;
        last_votes = votes;
    }
}

struct Arg {
    unsigned long long words[16];
    size_t bytes;

    template <typename T>
    T as() const {
        if (bytes != sizeof(T)) fail("an argument has the wrong size");
        T value;
        memcpy(&value, words, sizeof(T));
        return value;
    }
};

template <typename... P, size_t... I>
std::function<void()> with_args(void (*kernel)(P...), const Arg* args, std::index_sequence<I...>) {
    return [=] { kernel(args[I].as<P>()...); };
}

template <typename... P>
void launch(void (*kernel)(P...), const Dim* grid, const Arg* args, size_t count) {
    if (count != sizeof...(P)) fail("the number of arguments is wrong");
    gridDim = grid[0], blockDim = grid[1];
    bool fits = gridDim.x >= 1 && gridDim.y >= 1 && gridDim.y < 65536 && blockDim.x * blockDim.y == 256;
    if (!fits) fail("a GPU would refuse this launch size");
    std::function<void()> bound = with_args(kernel, args, std::index_sequence_for<P...>());
    body = &bound;
    for (blockIdx.y = 0; blockIdx.y < gridDim.y; ++blockIdx.y) {
        for (blockIdx.x = 0; blockIdx.x < gridDim.x; ++blockIdx.x) run_block(blockIdx.x % 2);
    }
}

}  // namespace shim

static bool __syncthreads_or(bool vote) {
    if (!shim::running) shim::fail("only some threads reach a barrier");
    shim::votes |= vote;
    shim::yield();
    return shim::last_votes;
}

static void __syncthreads() { __syncthreads_or(false); }

#define EXPORT(kernel)                                                                      \
    extern "C" void launch_##kernel(const Dim* grid, const shim::Arg* args, size_t count) { \
        shim::launch(kernel, grid, args, count);                                            \
    }
