// Kernels in CUDA C++, which know nothing of being stopped.
//
// Most take input words, room for output and a number of tiles, and run in blocks of 256 threads. Each
// writes a word of its output at most once, so after a stop it is either right or untouched.

#include <cooperative_groups.h>

namespace cg = cooperative_groups;

constexpr unsigned BLOCK = 256;
constexpr unsigned ALL_LANES = 0xffffffff;

__device__ unsigned mix(unsigned x) {
    x = x * 1664525 + 1013904223;
    return x ^ (x >> 15);
}

__device__ unsigned place(unsigned tile) {
    return (tile * gridDim.x + blockIdx.x) * BLOCK + threadIdx.x;
}

// The sum over the block, which is given to every thread.
__device__ unsigned block_sum(unsigned value) {
    __shared__ unsigned sums[BLOCK];
    __syncthreads();
    sums[threadIdx.x] = value;
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
    }
    __syncthreads();
    return sums[0];
}

// Threads take different times over this, so that some are cut while others wait for them.
__device__ __noinline__ unsigned churn(unsigned x) {
    for (unsigned left = x % 512; left > 0; left--) x = mix(x);
    return x;
}

extern "C" __global__ void reduce(const unsigned* in, unsigned* out, unsigned tiles) {
    for (unsigned tile = 0; tile < tiles; tile++) out[place(tile)] = block_sum(churn(in[place(tile)]));
}

extern "C" __global__ void scan(const unsigned* in, unsigned* out, unsigned tiles) {
    unsigned carry = 0;
    for (unsigned tile = 0; tile < tiles; tile++) {
        unsigned sum = churn(in[place(tile)]);
        for (unsigned distance = 1; distance < 32; distance *= 2) {
            unsigned earlier = __shfl_up_sync(ALL_LANES, sum, distance);
            if (threadIdx.x % 32 >= distance) sum += earlier;
        }
        out[place(tile)] = carry + sum;
        carry += __shfl_sync(ALL_LANES, sum, 31);
    }
}

// Products of 8 x 16 and 16 x 8 bytes on the tensor cores.
extern "C" __global__ void matmul(const unsigned* in, unsigned* out, unsigned tiles) {
    for (unsigned tile = 0; tile < tiles; tile++) {
        unsigned left = churn(in[place(tile)]), even = 0, odd = 0;
        for (unsigned step = 0; step < tiles; step++) {
            asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.u8.u8.s32 {%0, %1}, {%2}, {%3}, {%0, %1};"
                         : "+r"(even), "+r"(odd)
                         : "r"(left), "r"(in[place(step)]));
        }
        out[place(tile)] = even + odd;
    }
}

// Each tile is made from what the next block wrote for the tile before.
extern "C" __global__ void across_grid(const unsigned* in, unsigned* out, unsigned tiles) {
    cg::grid_group grid = cg::this_grid();
    unsigned value = in[place(0)], next = (grid.thread_rank() + BLOCK) % grid.size();
    for (unsigned tile = 0; tile < tiles; tile++) {
        out[place(tile)] = churn(value);
        grid.sync();
        value = out[tile * grid.size() + next] + tile;
    }
}

__device__ unsigned tree(unsigned x, unsigned depth) {
    return depth == 0 ? mix(x) : mix(tree(x, depth - 1)) ^ tree(x + depth, depth - 1) * 3;
}

extern "C" __global__ void recursive(const unsigned* in, unsigned* out, unsigned tiles) {
    for (unsigned tile = 0; tile < tiles; tile++) out[place(tile)] = tree(in[place(tile)], in[place(tile)] % 7);
}

// Turns its block's words round, through the end of `words` words of dynamic shared memory. So many values
// stay alive that its polls would cost it a resident block.
extern "C" __global__ void roomy(const unsigned* in, unsigned* out, unsigned words) {
    extern __shared__ unsigned room[];
    unsigned state[56];
#pragma unroll
    for (unsigned at = 0; at < 56; at++) state[at] = threadIdx.x + at;
    for (unsigned round = 0; round < in[0] % 1000; round++) {
#pragma unroll
        for (unsigned at = 0; at < 56; at++) state[at] = state[at] * state[(at + 7) % 56] + state[(at + 1) % 56];
    }
    unsigned sum = 0;
#pragma unroll
    for (unsigned at = 0; at < 56; at++) sum ^= state[at];
    room[words - 1 - threadIdx.x] = sum;
    __syncthreads();
    out[blockIdx.x * blockDim.x + threadIdx.x] = room[words - blockDim.x + threadIdx.x];
}

// A template, whose name in the PTX is mangled.
template <class Word> __global__ void count(volatile Word* counter, Word limit) {
    for (Word next = 1; next <= limit; next++) *counter = next;
}
template __global__ void count<unsigned long long>(volatile unsigned long long*, unsigned long long);

#if __CUDA_ARCH__ >= 900
// Reads the sum of the next block of its cluster.
extern "C" __global__ void across_cluster(const unsigned* in, unsigned* out, unsigned tiles) {
    __shared__ unsigned own;
    cg::cluster_group cluster = cg::this_cluster();
    for (unsigned tile = 0; tile < tiles; tile++) {
        unsigned sum = block_sum(in[place(tile)]);
        if (threadIdx.x == 0) own = sum;
        cluster.sync();
        out[place(tile)] = *cluster.map_shared_rank(&own, (cluster.block_rank() + 1) % cluster.num_blocks());
        cluster.sync();
    }
}
#endif
