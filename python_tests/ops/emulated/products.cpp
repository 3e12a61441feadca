// The library's low-precision products as a program of their own, for an emulator.
//
// It works on one block of memory, which starts with a Job. With BARE defined it needs no operating
// system; otherwise it reads the block from standard input, and writes it back to standard output.
#include "low_precision/products.h"

#include <cstdio>
#include <new>

#include "rounded_matmul.h"

using namespace temporal_fast;
using namespace temporal_fast::low_precision;

enum Kind : int64_t { kInt8, kBFloat16, kAutocast, kFloat32 };

struct Job {
  Kind kind;
  int64_t rows, inputs, columns;
  int64_t x, weights, bias, out;  // in bytes from the start of the block
  int64_t is_native;
};

static void run(Job& job) {
  const auto floats_at = [&](int64_t at) { return (float*)((char*)&job + at); };
  const float* weights = floats_at(job.weights);
  std::vector<RowProduct> rows;
  for (int64_t r = 0; r < job.rows; ++r) {
    rows.push_back({floats_at(job.x) + r * job.inputs, floats_at(job.bias),
                    floats_at(job.out) + r * job.columns});
  }
  const Sweep all{0, job.columns, false};
  if (job.kind == kFloat32) return multiply_rows(weights, job.inputs, rows, all);
  if (job.kind == kAutocast) {
    rounding::with_pairs([&]<typename Pairs>(Pairs) {
      job.is_native = !std::is_same_v<Pairs, rounding::Pairs<BFloat16>>;
    });
    const WeightMatrix<float> matrix(weights, job.inputs, job.columns, true, true, 1);
    for (const RowProduct& row : rows) matrix.multiply(1, &row.input, &row.out, &row.addend);
    return;
  }
  const Arithmetic arithmetic =
      job.kind == kInt8 ? Arithmetic::int8(job.inputs) : Arithmetic::bfloat16();
  job.is_native =
      arithmetic.multiply != (job.kind == kInt8 ? multiply_in<Int8> : multiply_in<BFloat16>);
  const Panels panels = Panels::in(weights, job.inputs, job.columns, arithmetic.per_word);
  const int64_t stride = round_up(panels.words, kPanel);
  std::vector<uint32_t> encoded(job.rows * stride);
  std::vector<float> scales(job.rows);
  for (int64_t r = 0; r < job.rows; ++r) {
    scales[r] = arithmetic.encode(rows[r].input, job.inputs, &encoded[r * stride]);
  }
  arithmetic.multiply(panels, {rows.data(), encoded.data(), scales.data(), stride, job.rows}, all);
}

#ifdef BARE
static char* free_memory;

void* operator new(size_t size, std::align_val_t) {
  return std::exchange(free_memory, free_memory + round_up(size, 64));
}
void* operator new(size_t size) { return operator new(size, std::align_val_t{64}); }
void operator delete(void*, size_t) noexcept {}
void operator delete(void*, size_t, std::align_val_t) noexcept {}

// Volatile, so that the compiler does not turn these loops into calls of themselves.
extern "C" void* memset(void* to, int byte, size_t size) noexcept {
  for (size_t i = 0; i < size; ++i) static_cast<volatile char*>(to)[i] = byte;
  return to;
}
extern "C" void* memcpy(void* to, const void* from, size_t size) noexcept {
  for (size_t i = 0; i < size; ++i) static_cast<volatile char*>(to)[i] = ((const char*)from)[i];
  return to;
}
extern "C" void* memmove(void* to, const void* from, size_t size) noexcept {
  return memcpy(to, from, size);  // vectors only move to new memory here
}

// A breakpoint tells the emulator that the job is done.
extern "C" void start(Job* job, char* heap) {
  __builtin_cpu_init();
  free_memory = heap;
  run(*job);
  asm volatile("int3" : : : "memory");
}
#else
int main() {
  alignas(64) static char block[8 << 20];
  const size_t size = std::fread(block, 1, sizeof block, stdin);
  run(*reinterpret_cast<Job*>(block));
  std::fwrite(block, 1, size, stdout);
}
#endif
