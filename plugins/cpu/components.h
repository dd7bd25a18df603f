// Connected components of a label map, found on runs of equal labels: step 4 of the reorder contract.
#pragma once

#include <cstdint>
#include <vector>

namespace cluie {

struct Moments {
  int64_t count = 0, sum_x = 0, sum_y = 0;
};

class Components {
 public:
  // Also gives each cluster's moments. `labels` must be readable for 8 bytes past its end.
  void find(const uint8_t* labels, int height, int width, std::vector<Moments>& clusters);

  // Writes the trajectory of Eq. 7; rank[k] is cluster k's place in it.
  void trace(const int32_t* rank, int32_t* order);

 private:
  struct Run {
    int32_t first, end;  // tokens
    int32_t link;        // an earlier run of its component, or itself; once find() ends, the component
    int32_t label;
  };
  struct Component {
    Moments moments;
    int32_t label, cursor;
  };

  void cut_row(const uint8_t* labels, int row);
  void join_rows(int upper, int lower, int end);
  int root(int run);
  void sort_keys(int bits);

  int width_ = 0, tokens_ = 0;
  std::vector<Run> runs_;
  std::vector<int> row_ends_;
  std::vector<Component> components_;
  std::vector<uint64_t> keys_, spare_keys_;
};

}  // namespace cluie
