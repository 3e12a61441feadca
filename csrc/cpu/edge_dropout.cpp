// Dropout whose mask is a hash of a seed and each entry's place, so it is never stored.
// temporal_fast/_kernel_support/dropout_hash.py describes the hash.
#include "parallel.h"

namespace temporal_fast {
namespace {

TF_INLINE Vec<uint32_t> mix_bits(Vec<uint32_t> x) {
  x = (x ^ x >> 16) * 0x21f0aaadu;
  x = (x ^ x >> 15) * 0x735a2d97u;
  return x ^ x >> 15;
}

// The backward pass is the same function of the gradient.
Tensor edge_dropout(Tensor weights_tensor, Tensor seed_tensor, double p) {
  require(p >= 0 && p <= 1, "p", "must be in [0, 1]");
  const Input<int64_t> seeds("seed", seed_tensor, {1});
  const uint64_t seed = seeds.data[0];
  const uint32_t threshold = p * (uint32_t(1) << 31);
  return with_float_type(weights_tensor, [&]<typename T>() {
    const Input<T> weights("weights", weights_tensor, {kAny, kAny});
    const Output<T> out({weights.size(0), weights.size(1)});
    const T scale = p < 1 ? 1 / (1 - p) : 0;
    // A power of two, so that the places in a block share their high bits.
    constexpr int64_t kBlock = 256, kWork = 4;
    Vec<uint32_t> lane_numbers{};
    for (int lane = 0; lane < kLanes<uint32_t>; ++lane) lane_numbers[lane] = lane;

    for_each_share((out.size + kBlock - 1) / kBlock, kBlock * kWork, [&](Range blocks) {
      for (int64_t first = blocks.begin * kBlock; first < blocks.end * kBlock; first += kBlock) {
        const uint32_t high = (seed >> 32) + (first >> 32);
        uint32_t draws[kBlock];
        for (int64_t i = 0; i < kBlock; i += kLanes<uint32_t>) {
          const Vec<uint32_t> low = lane_numbers + uint32_t(seed + first + i);
          AllLanes{}.store(draws + i, mix_bits(mix_bits(low) ^ high) >> 1);
        }
        T factors[kBlock];
        for (int64_t i = 0; i < kBlock; ++i) factors[i] = T(int32_t(draws[i] >= threshold)) * scale;
        for_each_vector<T>(std::min(kBlock, out.size - first), [&](int64_t i, auto lanes) {
          const Vec<T> kept = lanes.load(weights.data + first + i) * lanes.load(factors + i);
          lanes.store(out.data + first + i, kept);
        });
      }
    });
    return out.tensor;
  });
}

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(temporal_fast, CPU, library) {
  library.impl("edge_dropout", TORCH_BOX(&edge_dropout));
  library.impl("edge_dropout_backward", TORCH_BOX(&edge_dropout));
}

}  // namespace temporal_fast
