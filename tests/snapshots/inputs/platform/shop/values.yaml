eviction: LRU
