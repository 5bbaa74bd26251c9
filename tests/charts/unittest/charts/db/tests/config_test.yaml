suite: a subchart
tests:
  - it: sees its own values and the globals
    set: {size: large, global.zone: north}
    asserts:
      - equal: {path: data, value: {size: large, zone: north}}
