apiVersion: v2
name: jaguchi
description: Workers that load uploaded files into Bigtable, as fast as the table can take
type: application
version: 0.1.0
kubeVersion: ">= 1.27.0-0"
