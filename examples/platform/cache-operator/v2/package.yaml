apiVersion: plimsoll/v1
name: cache-operator
version: 2.0.0
description: An operator for caches, which can now evict
