apiVersion: plimsoll/v1
name: cache-operator
version: 1.0.0
description: An operator for caches, before it learnt to evict
