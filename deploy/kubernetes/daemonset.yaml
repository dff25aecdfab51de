# Profiles every Ruby process on each node and pushes to Pyroscope. Set the image and the URL.
apiVersion: v1
kind: Namespace
metadata:
  name: pf2-bpf
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: pf2-bpf
  namespace: pf2-bpf
  labels:
    app.kubernetes.io/name: pf2-bpf
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: pf2-bpf
  template:
    metadata:
      labels:
        app.kubernetes.io/name: pf2-bpf
    spec:
      hostPID: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: localhost/pf2-bpf:0.1.0
          args: [agent]
          env:
            - name: NODE
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: PF2_BPF_NODE
              value: $(NODE)
            - name: PF2_BPF_TAG
              value: node=$(NODE)
            - name: PF2_BPF_PYROSCOPE
              value: http://pyroscope.pyroscope.svc:4040
          securityContext:
            runAsUser: 0
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
              # Where kernel.perf_event_paranoid is 3 or more, add SYS_ADMIN and drop allowPrivilegeEscalation.
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG]
            seccompProfile:
              type: Unconfined # some runtimes' default denies bpf and perf_event_open
            appArmorProfile:
              type: Unconfined # the default denies reading processes under another profile
          resources:
            # No CPU limit: a profiler that is throttled while it reads a process can hold that process up.
            requests:
              cpu: 50m
              memory: 256Mi
            limits:
              memory: 1Gi
