# The pods that run both on a real kubelet, in make kubeadm, and on the simulation, in the suite simulation.
# A real kubelet runs each container's command and ignores the rules. The simulation does the opposite.
# A container that ends runs for some seconds first, so that a real kubelet sees it running.
# The annotation test.minikcm.io/script holds the steps that are taken once the pod exists: see Step in script.go.
apiVersion: v1
kind: Pod
metadata:
  name: plain
  annotations:
    test.minikcm.io/script: |
      - await: [phase Running, condition Ready=True]
spec:
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: probe-passes
  annotations:
    test.minikcm.io/script: |
      - await: [phase Running, condition Ready=True]
spec:
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
    readinessProbe: {exec: {command: [busybox, "true"]}, initialDelaySeconds: 4, periodSeconds: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: never-ready
  annotations:
    simulate.minikcm.io/app: '{effect: NeverReady}'
    test.minikcm.io/script: |
      - await: [phase Running]
      - warning: Unhealthy
spec:
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
    readinessProbe: {exec: {command: [busybox, "false"]}, periodSeconds: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: init
  annotations:
    test.minikcm.io/script: |
      - await: [phase Running, condition Ready=True]
spec:
  initContainers:
  - name: first
    image: local.test/busybox:local
    args: [sh, -c, 'sleep 5; exit 0']
  - name: second
    image: local.test/busybox:local
    args: [sh, -c, 'sleep 5; exit 0']
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: init-fails
  annotations:
    simulate.minikcm.io/first: '{container: first, effect: Exit, exitCode: 3, after: 5s}'
    test.minikcm.io/script: |
      - await: [phase Failed]
spec:
  restartPolicy: Never
  initContainers:
  - name: first
    image: local.test/busybox:local
    args: [sh, -c, 'sleep 5; exit 3']
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: init-crash-loop
  annotations:
    simulate.minikcm.io/first: '{container: first, effect: CrashLoop, after: 5s}'
    test.minikcm.io/endless: "true"
    test.minikcm.io/script: |
      - await: [first waiting CrashLoopBackOff]
      - warning: BackOff
spec:
  initContainers:
  - name: first
    image: local.test/busybox:local
    args: [sh, -c, 'sleep 5; exit 1']
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: sidecar
  annotations:
    simulate.minikcm.io/app: '{container: app, effect: Exit, exitCode: 0, after: 5s}'
    test.minikcm.io/script: |
      - await: [phase Succeeded]
spec:
  restartPolicy: Never
  initContainers:
  - name: proxy
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
    restartPolicy: Always
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'sleep 5; exit 0']
---
apiVersion: v1
kind: Pod
metadata:
  name: gate-unset
  annotations:
    test.minikcm.io/script: |
      - await: [condition ContainersReady=True]
spec:
  readinessGates: [{conditionType: example.com/gate}]
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: gate-set
  annotations:
    test.minikcm.io/script: |
      - await: [condition ContainersReady=True]
      - patchStatus: {status: {conditions: [{type: example.com/gate, status: "True"}]}}
      - await: [phase Running, condition Ready=True]
spec:
  readinessGates: [{conditionType: example.com/gate}]
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: gate-false
  annotations:
    test.minikcm.io/script: |
      - await: [condition ContainersReady=True]
      - patchStatus: {status: {conditions: [{type: example.com/gate, status: "False"}]}}
      - await: [condition example.com/gate=False]
spec:
  readinessGates: [{conditionType: example.com/gate}]
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: secret-missing
  annotations:
    test.minikcm.io/script: |
      - warning: FailedMount
spec:
  volumes: [{name: key, secret: {secretName: absent}}]
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
    volumeMounts: [{name: key, mountPath: /key}]
---
apiVersion: v1
kind: Pod
metadata:
  name: secret-arrives
  annotations:
    test.minikcm.io/script: |
      - warning: FailedMount
      - createSecret: late
      - await: [phase Running, condition Ready=True]
spec:
  volumes: [{name: key, secret: {secretName: late}}]
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
    volumeMounts: [{name: key, mountPath: /key}]
---
apiVersion: v1
kind: Pod
metadata:
  name: configmap-missing
  annotations:
    test.minikcm.io/script: |
      - await: [CreateContainerConfigError]
      - warning: Failed
spec:
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
    envFrom: [{configMapRef: {name: absent}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: key-missing
  annotations:
    test.minikcm.io/script: |
      - await: [CreateContainerConfigError]
      - createConfigMap: empty
      - await: [couldn't find key]
spec:
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
    env: [{name: A, valueFrom: {configMapKeyRef: {name: empty, key: absent}}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: cannot-pull
  annotations:
    simulate.minikcm.io/app: '{effect: CannotPull}'
    test.minikcm.io/endless: "true"
    test.minikcm.io/script: |
      - await: [ImagePullBackOff]
      - warning: "Error: ImagePullBackOff"
spec:
  containers:
  - name: app
    image: 127.0.0.1:1/absent:1
---
apiVersion: v1
kind: Pod
metadata:
  name: crash-loop
  annotations:
    simulate.minikcm.io/app: '{effect: CrashLoop, after: 5s}'
    test.minikcm.io/endless: "true"
    test.minikcm.io/script: |
      - await: [app waiting CrashLoopBackOff]
      - warning: BackOff
spec:
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'sleep 5; exit 1']
---
apiVersion: v1
kind: Pod
metadata:
  name: oom-kill
  annotations:
    simulate.minikcm.io/app: '{effect: OOMKill, after: 5s}'
    test.minikcm.io/script: |
      - await: [phase Failed]
spec:
  restartPolicy: Never
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'sleep 5; exec tail /dev/zero']
    resources: {limits: {memory: 32Mi}}
---
apiVersion: v1
kind: Pod
metadata:
  name: exit-0
  annotations:
    simulate.minikcm.io/app: '{effect: Exit, exitCode: 0, after: 5s}'
    test.minikcm.io/script: |
      - await: [phase Succeeded]
spec:
  restartPolicy: Never
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'sleep 5; exit 0']
---
apiVersion: v1
kind: Pod
metadata:
  name: exit-3
  annotations:
    simulate.minikcm.io/app: '{effect: Exit, exitCode: 3, after: 5s}'
    test.minikcm.io/script: |
      - await: [phase Failed]
spec:
  restartPolicy: Never
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'sleep 5; exit 3']
---
apiVersion: v1
kind: Pod
metadata:
  name: one-of-two-exits
  annotations:
    simulate.minikcm.io/app: '{container: app, effect: Exit, exitCode: 3, after: 5s}'
    test.minikcm.io/script: |
      - await: [app terminated]
spec:
  restartPolicy: Never
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'sleep 5; exit 3']
  - name: other
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: image-changed
  annotations:
    test.minikcm.io/script: |
      - await: [phase Running, condition Ready=True]
      - patch: {spec: {containers: [{name: app, image: "local.test/busybox:next"}]}}
      - await: [condition Ready=True, restarts=1]
spec:
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: deleted
  annotations:
    test.minikcm.io/script: |
      - await: [phase Running, condition Ready=True]
      - delete: true
      - await: [gone]
spec:
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: deleted-slowly
  annotations:
    simulate.minikcm.io/app: '{effect: SlowToStop}'
    test.minikcm.io/script: |
      - await: [phase Running, condition Ready=True]
      - delete: true
      - await: [gone]
spec:
  terminationGracePeriodSeconds: 5
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sleep, "9999"] # The first process of a container ignores a signal that it has no handler for.
---
apiVersion: v1
kind: Pod
metadata:
  name: deleted-while-waiting
  annotations:
    test.minikcm.io/script: |
      - await: [CreateContainerConfigError]
      - delete: true
      - await: [gone]
spec:
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
    envFrom: [{secretRef: {name: absent}}]
---
apiVersion: v1
kind: Pod
metadata:
  name: deadline
  annotations:
    test.minikcm.io/script: |
      - await: [phase Running, condition Ready=True]
      - patch: {spec: {activeDeadlineSeconds: 1}}
      - await: [phase Failed]
spec:
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: volume-key-missing
  annotations:
    test.minikcm.io/script: |
      - warning: not found
      - createConfigMap: keyless
      - warning: non-existent
spec:
  volumes: [{name: settings, configMap: {name: keyless, items: [{key: absent, path: absent}]}}]
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
    volumeMounts: [{name: settings, mountPath: /settings}]
---
apiVersion: v1
kind: Pod
metadata:
  name: never-pull
  annotations:
    simulate.minikcm.io/app: '{effect: CannotPull}'
    test.minikcm.io/script: |
      - await: [ErrImageNeverPull]
spec:
  containers:
  - name: app
    image: 127.0.0.1:1/absent:1
    imagePullPolicy: Never
---
apiVersion: v1
kind: Pod
metadata:
  name: image-changed-to-absent
  annotations:
    simulate.minikcm.io/app: '{image: "127.0.0.1:1/*", effect: CannotPull}'
    test.minikcm.io/endless: "true"
    test.minikcm.io/script: |
      - await: [phase Running, condition Ready=True]
      - patch: {spec: {containers: [{name: app, image: "127.0.0.1:1/absent:1"}]}}
      - await: [ImagePullBackOff]
      - warning: "Error: ImagePullBackOff"
spec:
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: startup-probe
  annotations:
    test.minikcm.io/script: |
      - await: [phase Running, condition Ready=True]
spec:
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
    startupProbe: {exec: {command: [busybox, "true"]}, initialDelaySeconds: 5, periodSeconds: 2}
---
apiVersion: v1
kind: Pod
metadata:
  name: host-network
  annotations:
    test.minikcm.io/script: |
      - await: [phase Running, condition Ready=True]
spec:
  hostNetwork: true
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: exit-0-on-failure
  annotations:
    simulate.minikcm.io/app: '{effect: Exit, exitCode: 0, after: 5s}'
    test.minikcm.io/script: |
      - await: [phase Succeeded]
spec:
  restartPolicy: OnFailure
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'sleep 5; exit 0']
---
apiVersion: v1
kind: Pod
metadata:
  name: deleted-during-init
  annotations:
    simulate.minikcm.io/first: '{container: first, effect: Exit, exitCode: 0, after: 1h}'
    test.minikcm.io/script: |
      - await: [first running]
      - delete: true
      - await: [gone]
spec:
  initContainers:
  - name: first
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: deleted-with-sidecar
  annotations:
    test.minikcm.io/script: |
      - await: [phase Running, condition Ready=True]
      - delete: true
      - await: [gone]
spec:
  initContainers:
  - name: proxy
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
    restartPolicy: Always
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
---
apiVersion: v1
kind: Pod
metadata:
  name: deleted-before-mounting
  annotations:
    test.minikcm.io/script: |
      - warning: FailedMount
      - delete: true
      - await: [gone]
spec:
  volumes: [{name: key, secret: {secretName: absent}}]
  containers:
  - name: app
    image: local.test/busybox:local
    args: [sh, -c, 'trap "exit 143" TERM; sleep 9999 & wait']
    volumeMounts: [{name: key, mountPath: /key}]
