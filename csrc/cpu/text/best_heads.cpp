// Scores the arcs of each sentence and decodes its tree, while the scores are in cache.
#include <numeric>

#include "texts.h"

namespace temporal_fast {
namespace {

class TreeDecoder {
 public:
  // Makes room for a sentence. Row d of the result scores each head of d; its diagonal, the root.
  float* scores_for(int64_t length) {
    length_ = length;
    scores_.resize(length * length);
    return scores_.data();
  }

  void decode(int64_t* heads) {
    component_.resize(length_);
    std::iota(component_.begin(), component_.end(), 0);
    int64_t root = 0;
    float widest = -kInfinity;
    for (int64_t token = 0; token < length_; ++token) {
      heads[token] = best_outside(token);
      const float margin = score(token, token) - score(token, heads[token]);
      if (margin > widest) widest = margin, root = token;
    }
    heads[root] = root;
    while (find_cycles(heads, root)) {
      for (const int64_t cycle : cycles_) break_cycle(heads, cycle);
    }
  }

 private:
  static constexpr float kInfinity = std::numeric_limits<float>::infinity();

  float score(int64_t token, int64_t head) const { return scores_[token * length_ + head]; }

  int64_t best_outside(int64_t token) const {
    int64_t best = token;
    float highest = -kInfinity;
    for (int64_t head = 0; head < length_; ++head) {
      if (component_[head] != component_[token] && score(token, head) > highest) {
        highest = score(token, head), best = head;
      }
    }
    return best;
  }

  // Names each token's component by a token of the cycle, or the root, that it leads to.
  bool find_cycles(const int64_t* heads, int64_t root) {
    constexpr int64_t kUnseen = -1, kOnPath = -2;
    cycles_.clear();
    component_.assign(length_, kUnseen);
    component_[root] = root;
    for (int64_t start = 0; start < length_; ++start) {
      int64_t end = start;
      for (; component_[end] == kUnseen; end = heads[end]) component_[end] = kOnPath;
      if (component_[end] == kOnPath) cycles_.push_back(end);
      const int64_t name = component_[end] == kOnPath ? end : component_[end];
      for (int64_t token = start; component_[token] == kOnPath; token = heads[token]) {
        component_[token] = name;
      }
    }
    return !cycles_.empty();
  }

  void break_cycle(int64_t* heads, int64_t first) const {
    std::tuple<float, int64_t, int64_t> cheapest{kInfinity, 0, 0};
    int64_t token = first;
    do {
      const int64_t other = best_outside(token);
      cheapest =
          std::min(cheapest, {score(token, heads[token]) - score(token, other), token, other});
    } while ((token = heads[token]) != first);
    heads[std::get<1>(cheapest)] = std::get<2>(cheapest);
  }

  int64_t length_ = 0;
  std::vector<float> scores_;
  std::vector<int64_t> component_, cycles_;
};

Tensor best_heads(Tensor query_rows, Tensor key_rows, Tensor bounds) {
  const Input<float> keys("keys", key_rows, {kAny, kAny});
  const int64_t tokens = keys.size(0), width = keys.size(1);
  const Input<float> queries("queries", query_rows, {tokens, kAny});
  const Offsets sentences("offsets", bounds, tokens);
  const int64_t query_width = queries.size(1), reach = (query_width - width) / 2;
  require(query_width > width && query_width == width + 2 * reach + 1, "queries",
          "must have an odd number of columns more than the keys");
  const float scale = 1 / std::sqrt(float(std::max<int64_t>(width, 1)));
  constexpr float kBound = 1e9;
  const Output<int64_t> heads({tokens});
  for_each_share(sentences, 32.0 * width, [&](Range range) {
    TreeDecoder decoder;
    for (int64_t sentence = range.begin; sentence < range.end; ++sentence) {
      const int64_t start = sentences[sentence], length = sentences.length(sentence);
      if (!length) continue;
      float* scores = decoder.scores_for(length);
      for (int64_t token = 0; token < length; ++token) {
        const float* query = queries.data + (start + token) * query_width;
        if (start + length + token < tokens) {  // the next sentence
          prefetch(query + length * query_width, query_width);
          prefetch(keys.data + (start + length + token) * width, width);
        }
        for (int64_t head = 0; head < length; ++head) {
          const float score = dot(query, keys.data + (start + head) * width, width) * scale +
                              query[width + reach + std::clamp(head - token, -reach, reach)];
          *scores++ = score > -kBound ? std::min(score, kBound) : -kBound;  // NaN ranks last
        }
      }
      decoder.decode(heads.data + start);
      for (int64_t token = start; token < start + length; ++token) heads.data[token] += start;
    }
  });
  return heads.tensor;
}

}  // namespace

TEMPORAL_FAST_TEXT_OP(best_heads, "(Tensor queries, Tensor keys, Tensor offsets) -> Tensor")

}  // namespace temporal_fast
