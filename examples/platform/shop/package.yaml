apiVersion: plimsoll/v1
name: shop
version: 1.0.0
description: A shop's settings and its Cache, whose CRD another release brings
