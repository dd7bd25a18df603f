#include "components.h"

#include <algorithm>
#include <array>

#include "simd.h"

namespace cluie {
namespace {

constexpr int kIndexBits = 29;  // a sort key is (rank, centroid) above the component's number

}  // namespace

void Components::cut_row(const uint8_t* labels, int row) {
  const int end = (row + 1) * width_;
  for (int first = row * width_; first < end;) {
    const uint64_t same = labels[first] * 0x0101010101010101ull;
    int next = first;
    uint64_t differs = 0;
    while (next < end && !(differs = load<uint64_t>(labels + next) ^ same)) next += 8;
    next = std::min(end, next + (differs ? __builtin_ctzll(differs) / 8 : 0));
    runs_.push_back({first, next, int32_t(runs_.size()), labels[first]});
    first = next;
  }
}

int Components::root(int run) {
  while (runs_[run].link != run) run = runs_[run].link = runs_[runs_[run].link].link;
  return run;
}

// The runs of a row tile it, so stepping past whichever run ends first meets exactly the pairs that touch.
void Components::join_rows(int upper, int lower, int end) {
  while (lower < end) {
    if (runs_[upper].label == runs_[lower].label) {
      const int a = root(upper), b = root(lower);
      runs_[std::max(a, b)].link = std::min(a, b);
    }
    const int overhang = runs_[upper].end + width_ - runs_[lower].end;
    upper += overhang <= 0;
    lower += overhang >= 0;
  }
}

void Components::find(const uint8_t* labels, int height, int width, std::vector<Moments>& clusters) {
  width_ = width;
  tokens_ = height * width;
  runs_.clear();
  row_ends_.clear();
  for (int row = 0, upper = 0; row < height; ++row) {
    const int lower = runs_.size();
    cut_row(labels, row);
    if (row > 0) join_rows(upper, lower, runs_.size());
    upper = lower;
    row_ends_.push_back(runs_.size());
  }
  // Links point backwards, so components are numbered in the order of their first tokens.
  components_.clear();
  for (int row = 0, index = 0; row < height; ++row) {
    for (; index < row_ends_[row]; ++index) {
      Run& run = runs_[index];
      if (run.link == index) {
        run.link = components_.size();
        components_.push_back({{}, run.label, 0});
      } else {
        run.link = runs_[run.link].link;
      }
      const int64_t length = run.end - run.first, left = run.first - row * width;
      Moments& moments = components_[run.link].moments;
      moments.count += length;
      moments.sum_x += length * (2 * left + length - 1) / 2;
      moments.sum_y += length * row;
    }
  }
  for (const Component& component : components_) {
    Moments& cluster = clusters[component.label];
    cluster.count += component.moments.count;
    cluster.sum_x += component.moments.sum_x;
    cluster.sum_y += component.moments.sum_y;
  }
}

// A stable radix sort on the `bits` above the component's number.
void Components::sort_keys(int bits) {
  constexpr int kDigitBits = 8, kDigits = 1 << kDigitBits;
  spare_keys_.resize(keys_.size());
  for (int shift = kIndexBits; shift < kIndexBits + bits; shift += kDigitBits) {
    std::array<int, kDigits + 1> starts{};
    for (const uint64_t key : keys_) ++starts[(key >> shift) % kDigits + 1];
    for (int digit = 0; digit < kDigits; ++digit) starts[digit + 1] += starts[digit];
    for (const uint64_t key : keys_) spare_keys_[starts[(key >> shift) % kDigits]++] = key;
    keys_.swap(spare_keys_);
  }
}

void Components::trace(const int32_t* rank, int32_t* order) {
  keys_.clear();
  uint64_t largest = 1;
  for (const Component& component : components_) {
    const Moments& m = component.moments;
    const uint64_t place = int64_t(rank[component.label]) * tokens_ + m.sum_y / m.count * width_ + m.sum_x / m.count;
    largest = std::max(largest, place);
    keys_.push_back(place << kIndexBits | keys_.size());
  }
  sort_keys(64 - __builtin_clzll(largest));
  int position = 0;
  for (const uint64_t key : keys_) {
    Component& component = components_[key % (1u << kIndexBits)];
    component.cursor = position;
    position += component.moments.count;
  }
  for (const Run run : runs_) {
    int32_t* out = order + components_[run.link].cursor;
    components_[run.link].cursor += run.end - run.first;
    for (int token = run.first; token < run.end; ++token) *out++ = token;
  }
}

}  // namespace cluie
