// Attention within each sequence of packed tokens, so that none of its work is on padding.
//
// The gradient computes the attention weights again (Rabe and Staats, 2021), so only those of one
// head for each thread are ever in memory.
#include "draws.h"
#include "functions.h"
#include "op.h"
#include "product.h"

// One head of one sequence.
struct Head {
  long number;  // among all heads of all sequences
  long first_query, queries, first_key, keys;
  long head, heads;

  Matrix of_queries(const Matrix& x) const { return own(x).some_rows(first_query, queries); }
  Matrix of_keys(const Matrix& x) const { return own(x).some_rows(first_key, keys); }

 private:
  Matrix own(const Matrix& x) const {
    return x.some_columns(head * x.columns / heads, x.columns / heads);
  }
};

// Of one head, each [queries, keys].
struct Weights {
  Matrix all, kept;  // before and after dropout
  Matrix gradient;   // uninitialised
};

#define ATTENTION_INPUTS                                                                         \
  "query: float", "key: float", "value: float", "queries: int32", "keys: int32", "heads: int32", \
      "factor: float", "is_coarse: bool", "is_causal: bool", "padded: int32", MASK_INPUTS
constexpr int kAttentionInputs = 14;

// The ATTENTION_INPUTS. `queries` and `keys` count each sequence's rows, and `factor` multiplies
// the scores. `padded` is a head's queries and keys with their padding, which places each weight in
// dropout's mask.
struct Attention {
  explicit Attention(Call& call)
      : query(call.input(0)),
        key(call.input(1)),
        value(call.input(2)),
        queries(call.list<int>(3)),
        keys(call.list<int>(4)),
        heads(call.scalar<int>(5)),
        factor(call.scalar(6)),
        is_coarse(call.scalar<bool>(7)),
        is_causal(call.scalar<bool>(8)),
        padded(call.list<int>(9)),
        mask(call, 10) {
    REQUIRE(heads > 0 && query.columns % heads == 0 && value.columns % heads == 0);
    REQUIRE(query.columns == key.columns && key.rows == value.rows && queries.size == keys.size);
    long query_rows = 0, key_rows = 0;
    for (long i = 0; i < keys.size; ++i) {
      REQUIRE(queries[i] >= 0 && keys[i] >= 0);
      query_rows += queries[i], key_rows += keys[i];
      most_pairs = std::max(most_pairs, long{queries[i]} * keys[i]);
    }
    REQUIRE(query_rows == query.rows && key_rows == key.rows && padded.size == 2);
  }

  // Calls task(head, weights) for every head.
  template <typename Task>
  void for_heads(const Task& task) const {
    const Buffer<Head> all(keys.size * heads);
    Head next{};
    for (long i = 0; i < keys.size; ++i) {
      next.queries = queries[i], next.keys = keys[i], next.heads = heads;
      for (next.head = 0; next.head < heads; ++next.head, ++next.number) {
        all.values[next.number] = next;
      }
      next.first_query += queries[i], next.first_key += keys[i];
    }
    const long count = next.number, parts = std::min(count, 8 * Pool::shared().threads());
    for_each_with_scratch(parts, 3 * most_pairs, [&](long part, float* scratch) {
      for (long i = part * count / parts; i < (part + 1) * count / parts; ++i) {
        task(all.values[i], weigh(all.values[i], scratch));
      }
    });
  }

  Weights weigh(const Head& head, float* scratch) const {
    const auto matrix = [&](long i) {
      return Matrix{scratch + i * most_pairs, head.queries, head.keys};
    };
    const Weights weights{matrix(0), matrix(mask.keeps_all() ? 0 : 1), matrix(2)};
    multiply(head.of_queries(query), head.of_keys(key).transposed(), weights.all);
    for (long row = 0; row < head.queries; ++row) {
      float *scores = weights.all[row], *kept = weights.kept[row];
      const long visible = is_causal ? std::min(row + 1, head.keys) : head.keys;
      functions::softmax(scores, visible, scores, factor);
      std::fill(scores + visible, scores + head.keys, 0.f);
      mask.apply(scores, (head.number * padded[0] + row) * padded[1], head.keys, kept);
    }
    return weights;
  }

  void multiply(const Matrix& left, const Matrix& right, const Matrix& result) const {
    ::multiply(left, right, result, {}, is_coarse);
  }

  Matrix query, key, value;
  List<int> queries, keys;
  long heads;
  float factor;
  bool is_coarse, is_causal;
  List<int> padded;
  Mask mask;
  long most_pairs = 0;  // of a query and a key, in the largest head
};

DEFINE_OP(ZooAttention, {ATTENTION_INPUTS}, {"mixed: float"}) {
  const Attention in(call);
  const Matrix mixed = call.output(0, {in.query.rows, in.value.columns});
  in.for_heads([&](const Head& head, const Weights& weights) {
    in.multiply(weights.kept, head.of_keys(in.value), head.of_queries(mixed));
  });
}

DEFINE_OP(ZooAttentionGradient, {ATTENTION_INPUTS, "upstream: float"},
          {"d_query: float", "d_key: float", "d_value: float"}) {
  const Attention in(call);
  const float factor = in.factor;
  const Matrix upstream = call.input(kAttentionInputs);
  REQUIRE(upstream.rows == in.query.rows && upstream.columns == in.value.columns);
  const Matrix d_query = call.output(0, {in.query.rows, in.query.columns});
  const Matrix d_key = call.output(1, {in.key.rows, in.key.columns});
  const Matrix d_value = call.output(2, {in.value.rows, in.value.columns});
  in.for_heads([&](const Head& head, const Weights& weights) {
    const Matrix d_mixed = head.of_queries(upstream), slopes = weights.gradient;
    in.multiply(weights.kept.transposed(), d_mixed, head.of_keys(d_value));
    in.multiply(d_mixed, head.of_keys(in.value).transposed(), slopes);
    for (long row = 0; row < head.queries; ++row) {
      const float *weight = weights.all[row], *kept_weight = weights.kept[row];
      float* slope = slopes[row];
      const float sum =
          functions::sum(head.keys, [=](long i) { return slope[i] *= kept_weight[i]; });
      functions::by_lanes(head.keys,
                          [=](long i, int) { slope[i] = (slope[i] - weight[i] * sum) * factor; });
    }
    in.multiply(slopes, head.of_keys(in.key), head.of_queries(d_query));
    in.multiply(slopes.transposed(), head.of_queries(in.query), head.of_keys(d_key));
  });
}
