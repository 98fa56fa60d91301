---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.21.0
  labels:
    clusterctl.cluster.x-k8s.io: ""
  name: clustergates.lockkeeper.cluster.x-k8s.io
spec:
  group: lockkeeper.cluster.x-k8s.io
  names:
    categories:
    - cluster-api
    - lockkeeper
    kind: ClusterGate
    listKind: ClusterGateList
    plural: clustergates
    singular: clustergate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Status
      type: string
    - jsonPath: .status.verdict.request.hook
      name: Stage
      type: string
    - jsonPath: .status.verdict.request.toVersion
      name: Step
      type: string
    - jsonPath: .status.verdict.reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Upgradeable")].status
      name: Upgradeable
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ClusterGate is Lockkeeper's record of one Cluster: what Cluster API last asked, whether it may go on, and why not.
          Lockkeeper makes it, under the Cluster's name, and rebuilds it if it is deleted. It is not for editing.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec is written by the hook handlers.
            properties:
              request:
                description: request is the last hook call that the live objects bore
                  out. It counts only while they still do.
                properties:
                  attempt:
                    description: attempt goes up whenever a handler asks for a verdict,
                      or for an old one to be confirmed.
                    format: int64
                    type: integer
                  clusterGeneration:
                    description: |-
                      clusterGeneration is the Cluster's generation at BeforeClusterUpgrade. It keeps the request of an upgrade
                      that was taken back from counting for a later one to the same version.
                    format: int64
                    type: integer
                  controlPlaneSteps:
                    description: controlPlaneSteps are the versions that the control
                      plane has still to take, in order.
                    items:
                      maxLength: 256
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  fromVersion:
                    description: |-
                      fromVersion is the Kubernetes version that the step leaves: the control plane's, or at the worker hooks
                      the oldest worker's. It is empty if neither Cluster API nor the previous request tells.
                    maxLength: 256
                    type: string
                  hook:
                    description: hook is the lifecycle hook.
                    enum:
                    - BeforeClusterCreate
                    - BeforeClusterUpgrade
                    - BeforeControlPlaneUpgrade
                    - AfterControlPlaneUpgrade
                    - BeforeWorkersUpgrade
                    - AfterWorkersUpgrade
                    - AfterClusterUpgrade
                    - BeforeClusterDelete
                    type: string
                  requestedAt:
                    description: requestedAt is when the request was first recorded.
                    format: date-time
                    type: string
                  targetVersion:
                    description: targetVersion is the Cluster's spec.topology.version.
                    maxLength: 256
                    type: string
                  toVersion:
                    description: toVersion is the Kubernetes version of the step.
                      At BeforeClusterUpgrade it is the final target.
                    maxLength: 256
                    type: string
                  workerSteps:
                    description: workerSteps are the versions that the workers have
                      still to take, in order.
                    items:
                      maxLength: 256
                      type: string
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - hook
                type: object
            type: object
          status:
            description: status is written by the controller.
            properties:
              actions:
                description: actions are those of the upgrade that is under way.
                items:
                  description: ActionRecord is the latest try at one action in one
                    step.
                  properties:
                    attempt:
                      description: attempt is a digest of the action's spec and of
                        the retry annotation. A failure stands until it changes.
                      type: string
                    finishedAt:
                      description: finishedAt is when it was seen to end.
                      format: date-time
                      type: string
                    id:
                      description: id is the same for every try, whoever makes it.
                        It names the snapshot, and labels the Job.
                      type: string
                    job:
                      description: job is the Job that was seen, as namespace/name.
                      type: string
                    kind:
                      description: kind is etcdSnapshot, job or http.
                      type: string
                    message:
                      description: message says what was done, or seen.
                      type: string
                    name:
                      description: name is the action's name.
                      type: string
                    reason:
                      description: reason is the cause of the state, as one word.
                      type: string
                    requiredBy:
                      description: requiredBy is the FleetPolicy that has it, if no
                        UpgradePolicy does.
                      type: string
                    snapshot:
                      description: snapshot describes the snapshot that it stored.
                      properties:
                        etcdVersion:
                          description: etcdVersion is that of the member that gave
                            it.
                          type: string
                        format:
                          description: format is EtcdSnapshot, for a whole store,
                            or KeyValueLines, for one tenant's keys.
                          type: string
                        kubernetesVersion:
                          description: kubernetesVersion is the control plane's version
                            at the time.
                          type: string
                        location:
                          description: location is its address, as s3://bucket/key.
                          type: string
                        member:
                          description: member names that member.
                          type: string
                        revision:
                          description: revision is one that it contains. A whole store's
                            snapshot may be of a later one.
                          format: int64
                          type: integer
                        sha256:
                          description: sha256 is the digest of its content, before
                            encryption.
                          type: string
                        size:
                          description: size is the length of that content, in bytes.
                          format: int64
                          type: integer
                        takenAt:
                          description: takenAt is when it was begun.
                          format: date-time
                          type: string
                      required:
                      - format
                      - kubernetesVersion
                      - location
                      - member
                      - revision
                      - sha256
                      - size
                      - takenAt
                      type: object
                    stage:
                      description: stage is its stage.
                      type: string
                    startedAt:
                      description: startedAt is when the try began.
                      format: date-time
                      type: string
                    state:
                      description: state is Running, Succeeded, Failed or Abandoned.
                      enum:
                      - Running
                      - Succeeded
                      - Failed
                      - Abandoned
                      type: string
                    version:
                      description: version is the step's Kubernetes version, or at
                        the first and last stage the final target.
                      type: string
                  required:
                  - attempt
                  - id
                  - kind
                  - name
                  - reason
                  - stage
                  - startedAt
                  - state
                  - version
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              addonHistory:
                description: addonHistory holds the last changes to addons that no
                  stage of an upgrade made, newest first.
                items:
                  description: AddonChange is the record of an install, an edit or
                    an uninstall that no stage of an upgrade made.
                  properties:
                    after:
                      description: after is absent if it was uninstalled, or stopped
                        applying.
                      properties:
                        chartDigest:
                          description: chartDigest is the start of the SHA-256 of
                            the chart's archive.
                          type: string
                        content:
                          description: content is the digest of the addon's spec and
                            values, as in an approval of an edit.
                          type: string
                        revision:
                          description: revision is the number of the release's revision.
                          format: int64
                          type: integer
                        version:
                          description: version is the chart's version.
                          type: string
                      type: object
                    before:
                      description: before is absent if it was not installed.
                      properties:
                        chartDigest:
                          description: chartDigest is the start of the SHA-256 of
                            the chart's archive.
                          type: string
                        content:
                          description: content is the digest of the addon's spec and
                            values, as in an approval of an edit.
                          type: string
                        revision:
                          description: revision is the number of the release's revision.
                          format: int64
                          type: integer
                        version:
                          description: version is the chart's version.
                          type: string
                      type: object
                    checks:
                      description: checks are the permissions that it was asked for.
                      items:
                        description: CheckRecord is what a check found when a decision
                          was last made.
                        properties:
                          effect:
                            description: effect says whether a finding Held, or was
                              Audited or Overridden.
                            enum:
                            - Held
                            - Audited
                            - Overridden
                            type: string
                          name:
                            description: name is the check's name.
                            type: string
                          reason:
                            description: reason is its reason.
                            type: string
                          result:
                            description: result is its result.
                            enum:
                            - Passed
                            - Warning
                            - Waiting
                            - Failed
                            - Unknown
                            type: string
                        required:
                        - name
                        - reason
                        - result
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    decisions:
                      description: decisions are the GateApprovals for this edit.
                      items:
                        description: OverrideRecord is a copy of a GateApproval that
                          took effect.
                        properties:
                          approval:
                            description: approval is the GateApproval's name.
                            type: string
                          author:
                            description: author is who created it.
                            type: string
                          checks:
                            description: checks are the checks that it overrides.
                            items:
                              description: CheckName names a check in a ClusterGate
                                and in a GateApproval.
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          edit:
                            description: edit is the edit to an addon that it is for.
                            properties:
                              addon:
                                description: addon is the addon's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              content:
                                description: content is the digest that the ClusterGate
                                  shows for the waiting edit. Any further edit has
                                  another.
                                maxLength: 33
                                pattern: ^c[0-9a-f]{32}$
                                type: string
                            required:
                            - addon
                            - content
                            type: object
                          kind:
                            description: kind is FleetApproval. It is empty for a
                              GateApproval.
                            type: string
                          reason:
                            description: reason is the reason that it gives.
                            type: string
                          stages:
                            description: stages are the stages that it approves.
                            items:
                              description: Hook is the name of a Cluster API lifecycle
                                hook. The work that Lockkeeper does at a hook is a
                                stage.
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          usedAt:
                            description: usedAt is when it first took effect.
                            format: date-time
                            type: string
                        required:
                        - approval
                        - reason
                        - usedAt
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    finishedAt:
                      description: finishedAt is when it was seen to end.
                      format: date-time
                      type: string
                    name:
                      description: name is the addon's name.
                      type: string
                    policies:
                      description: policies are those that were in force.
                      items:
                        description: PolicyRecord is a policy or a halt that is, or
                          was, in force.
                        properties:
                          binding:
                            description: binding means that no namespace can lift
                              it.
                            type: boolean
                          demands:
                            description: demands say in words what it asks for.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          generation:
                            description: generation is the object's generation.
                            format: int64
                            type: integer
                          kind:
                            description: kind is UpgradePolicy, FleetPolicy, Halt
                              or FleetHalt.
                            type: string
                          name:
                            description: name is the object's name.
                            type: string
                          wave:
                            description: wave is the Cluster's place among a FleetPolicy's
                              waves, if that has any.
                            properties:
                              name:
                                description: name is empty for the Clusters that no
                                  wave selects, which come last.
                                type: string
                              number:
                                description: number counts the waves from 1.
                                format: int32
                                type: integer
                            type: object
                        required:
                        - kind
                        - name
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    reason:
                      description: reason is the cause of that state.
                      type: string
                    startedAt:
                      description: startedAt is when the change was first seen.
                      format: date-time
                      type: string
                    state:
                      description: state is the one that the addon was in when it
                        last settled or failed. It is Progressing until then.
                      enum:
                      - Pending
                      - Progressing
                      - Ready
                      - Suspended
                      - Failed
                      - Stalled
                      - Unknown
                      - Removing
                      - Removed
                      type: string
                  required:
                  - name
                  - startedAt
                  - state
                  type: object
                maxItems: 30
                type: array
                x-kubernetes-list-type: atomic
              addons:
                description: addons is the state of each addon on this Cluster.
                items:
                  description: AddonStatus is the state of one addon on one Cluster.
                  properties:
                    chartDigest:
                      description: chartDigest is the start of the SHA-256 of the
                        deployed revision's chart archive, if Lockkeeper applied that.
                      type: string
                    content:
                      description: content is a digest of the addon's spec and of
                        its sources of values, as they were last applied.
                      type: string
                    deadMachines:
                      description: deadMachines are worker Machines that keep the
                        addon from becoming ready, and that can be deleted to free
                        it.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    drift:
                      description: drift lists the first few objects and fields that
                        differ from the manifest.
                      items:
                        type: string
                      maxItems: 10
                      type: array
                      x-kubernetes-list-type: atomic
                    droppedValues:
                      description: |-
                        droppedValues are the first paths that an adopted release has, or had, in its values and the addon does not set.
                        They stay until the addon is next edited.
                      items:
                        type: string
                      maxItems: 50
                      type: array
                      x-kubernetes-list-type: atomic
                    edition:
                      description: |-
                        edition is a digest of the addon's generation and of the values that all its Clusters share, as last acted on.
                        Clusters with the same edition have taken the same change.
                      type: string
                    follows:
                      description: follows is the Kubernetes version for which the
                        chart version is chosen, and the stage that allowed it.
                      properties:
                        fromVersion:
                          description: fromVersion is a Kubernetes version that the
                            chart should support as well, if one does.
                          type: string
                        hook:
                          description: hook is the stage at which the addon was let
                            change. It is empty between upgrades.
                          type: string
                        toVersion:
                          description: toVersion is the Kubernetes version that the
                            chart must support.
                          type: string
                      type: object
                    kind:
                      description: kind is ObservedAddon or FleetAddon. It is empty
                        for a HelmAddon.
                      type: string
                    message:
                      description: message says what was seen.
                      type: string
                    name:
                      description: name is the addon's name.
                      type: string
                    needsRerun:
                      description: needsRerun means that one of its Jobs or Pods has
                        ended badly. The retry annotation runs that again.
                      type: boolean
                    observedGeneration:
                      description: observedGeneration is the HelmAddon's generation
                        that was last acted on. It trails while an edit waits for
                        its stage.
                      format: int64
                      type: integer
                    proven:
                      description: proven is a digest of the last change to an observed
                        addon that was seen ready.
                      type: string
                    readySince:
                      description: readySince is when that content and that revision
                        were first seen ready.
                      format: date-time
                      type: string
                    reason:
                      description: reason is the cause of the state, as one word.
                      type: string
                    remedy:
                      description: remedy says what to do about it.
                      type: string
                    revision:
                      description: revision is the number of the release's latest
                        revision, as it was last read.
                      format: int64
                      type: integer
                    runningVersion:
                      description: runningVersion is the chart version of the deployed
                        revision.
                      type: string
                    state:
                      description: state is Pending, Progressing, Ready, Suspended,
                        Failed, Stalled, Unknown, Removing or Removed.
                      enum:
                      - Pending
                      - Progressing
                      - Ready
                      - Suspended
                      - Failed
                      - Stalled
                      - Unknown
                      - Removing
                      - Removed
                      type: string
                    suspectedSince:
                      description: |-
                        suspectedSince dates the first change to an observed addon that may have made a Node sick. Later changes do not
                        excuse that Node. It goes when the addon is ready.
                      format: date-time
                      type: string
                    waiting:
                      description: waiting is a change that waits for permission or
                        for its turn.
                      properties:
                        checks:
                          description: 'checks are those that hold it: halt, freeze,
                            approval or window. It asks for its turn in the fleet
                            after them.'
                          items:
                            description: CheckName names a check in a ClusterGate
                              and in a GateApproval.
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        content:
                          description: content identifies it for a GateApproval.
                          type: string
                      required:
                      - content
                      type: object
                    wantedVersion:
                      description: wantedVersion is the chart version that should
                        run now, or the range of an observed addon.
                      type: string
                    warning:
                      description: warning says that the change to wantedVersion skips
                        a minor version of the chart. It stays until that changes.
                      type: string
                  required:
                  - name
                  - state
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              checks:
                description: checks are the findings behind the latest verdict, and
                  those of a migration between two hooks. A check may have several.
                items:
                  description: CheckStatus is one finding of a check.
                  properties:
                    addon:
                      description: addon is the addon that the finding is about, by
                        which it can be overridden alone.
                      type: string
                    effect:
                      description: effect says whether a Waiting, Failed or Unknown
                        finding Held the upgrade, or was Audited or Overridden.
                      enum:
                      - Held
                      - Audited
                      - Overridden
                      type: string
                    message:
                      description: message says what was seen.
                      type: string
                    name:
                      description: name is the check's name, as a GateApproval takes
                        it.
                      type: string
                    notBefore:
                      description: notBefore is when a finding that only time can
                        clear will.
                      format: date-time
                      type: string
                    object:
                      description: object is what the finding is about, as "Kind namespace/name".
                      type: string
                    reason:
                      description: reason is the cause, as one word.
                      type: string
                    remedy:
                      description: remedy says what to do about it.
                      type: string
                    requiredBy:
                      description: requiredBy names a FleetPolicy whose spec.require
                        demands it. Only its deciders can lift it.
                      type: string
                    result:
                      description: result is Passed, Warning, Waiting (expected to
                        clear by itself), Failed (needs a person) or Unknown (no evidence).
                      enum:
                      - Passed
                      - Warning
                      - Waiting
                      - Failed
                      - Unknown
                      type: string
                    since:
                      description: since is when this reason was first seen for this
                        object at this stage.
                      format: date-time
                      type: string
                    stage:
                      description: stage is the stage that a finding of the approval
                        check is about. It may be earlier than the one that holds.
                      type: string
                  required:
                  - name
                  - reason
                  - result
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-type: atomic
              conditions:
                description: |-
                  conditions holds Ready, Paused, Upgradeable, Protected, and one condition for each stage, whose type is the hook's name.
                  Stage conditions are reset at each step of a chained upgrade, and their message names the step's version.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              fleetPolicies:
                description: fleetPolicies are the names of the FleetPolicies that
                  apply.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              gatedWithoutClass:
                description: gatedWithoutClass means that the Cluster has no ClusterClass,
                  and a policy gates its upgrades all the same.
                type: boolean
              history:
                description: history holds the last upgrades, newest first.
                items:
                  description: UpgradeRun is the record of one upgrade.
                  properties:
                    actions:
                      description: actions are those that were run.
                      items:
                        description: ActionRecord is the latest try at one action
                          in one step.
                        properties:
                          attempt:
                            description: attempt is a digest of the action's spec
                              and of the retry annotation. A failure stands until
                              it changes.
                            type: string
                          finishedAt:
                            description: finishedAt is when it was seen to end.
                            format: date-time
                            type: string
                          id:
                            description: id is the same for every try, whoever makes
                              it. It names the snapshot, and labels the Job.
                            type: string
                          job:
                            description: job is the Job that was seen, as namespace/name.
                            type: string
                          kind:
                            description: kind is etcdSnapshot, job or http.
                            type: string
                          message:
                            description: message says what was done, or seen.
                            type: string
                          name:
                            description: name is the action's name.
                            type: string
                          reason:
                            description: reason is the cause of the state, as one
                              word.
                            type: string
                          requiredBy:
                            description: requiredBy is the FleetPolicy that has it,
                              if no UpgradePolicy does.
                            type: string
                          snapshot:
                            description: snapshot describes the snapshot that it stored.
                            properties:
                              etcdVersion:
                                description: etcdVersion is that of the member that
                                  gave it.
                                type: string
                              format:
                                description: format is EtcdSnapshot, for a whole store,
                                  or KeyValueLines, for one tenant's keys.
                                type: string
                              kubernetesVersion:
                                description: kubernetesVersion is the control plane's
                                  version at the time.
                                type: string
                              location:
                                description: location is its address, as s3://bucket/key.
                                type: string
                              member:
                                description: member names that member.
                                type: string
                              revision:
                                description: revision is one that it contains. A whole
                                  store's snapshot may be of a later one.
                                format: int64
                                type: integer
                              sha256:
                                description: sha256 is the digest of its content,
                                  before encryption.
                                type: string
                              size:
                                description: size is the length of that content, in
                                  bytes.
                                format: int64
                                type: integer
                              takenAt:
                                description: takenAt is when it was begun.
                                format: date-time
                                type: string
                            required:
                            - format
                            - kubernetesVersion
                            - location
                            - member
                            - revision
                            - sha256
                            - size
                            - takenAt
                            type: object
                          stage:
                            description: stage is its stage.
                            type: string
                          startedAt:
                            description: startedAt is when the try began.
                            format: date-time
                            type: string
                          state:
                            description: state is Running, Succeeded, Failed or Abandoned.
                            enum:
                            - Running
                            - Succeeded
                            - Failed
                            - Abandoned
                            type: string
                          version:
                            description: version is the step's Kubernetes version,
                              or at the first and last stage the final target.
                            type: string
                        required:
                        - attempt
                        - id
                        - kind
                        - name
                        - reason
                        - stage
                        - startedAt
                        - state
                        - version
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    addons:
                      description: addons are the Cluster's addons at its start and
                        at its end.
                      items:
                        description: AddonRecord is an addon before and after a change.
                        properties:
                          after:
                            description: after is absent if it was uninstalled, or
                              stopped applying.
                            properties:
                              chartDigest:
                                description: chartDigest is the start of the SHA-256
                                  of the chart's archive.
                                type: string
                              content:
                                description: content is the digest of the addon's
                                  spec and values, as in an approval of an edit.
                                type: string
                              revision:
                                description: revision is the number of the release's
                                  revision.
                                format: int64
                                type: integer
                              version:
                                description: version is the chart's version.
                                type: string
                            type: object
                          before:
                            description: before is absent if it was not installed.
                            properties:
                              chartDigest:
                                description: chartDigest is the start of the SHA-256
                                  of the chart's archive.
                                type: string
                              content:
                                description: content is the digest of the addon's
                                  spec and values, as in an approval of an edit.
                                type: string
                              revision:
                                description: revision is the number of the release's
                                  revision.
                                format: int64
                                type: integer
                              version:
                                description: version is the chart's version.
                                type: string
                            type: object
                          name:
                            description: name is the addon's name.
                            type: string
                        required:
                        - name
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    finishedAt:
                      description: finishedAt is when it was seen to end.
                      format: date-time
                      type: string
                    fromVersion:
                      description: fromVersion is the control plane's version when
                        the record began. It is empty if that was in the middle of
                        a step.
                      type: string
                    overrides:
                      description: overrides are the GateApprovals that took effect.
                      items:
                        description: OverrideRecord is a copy of a GateApproval that
                          took effect.
                        properties:
                          approval:
                            description: approval is the GateApproval's name.
                            type: string
                          author:
                            description: author is who created it.
                            type: string
                          checks:
                            description: checks are the checks that it overrides.
                            items:
                              description: CheckName names a check in a ClusterGate
                                and in a GateApproval.
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          edit:
                            description: edit is the edit to an addon that it is for.
                            properties:
                              addon:
                                description: addon is the addon's name.
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                type: string
                              content:
                                description: content is the digest that the ClusterGate
                                  shows for the waiting edit. Any further edit has
                                  another.
                                maxLength: 33
                                pattern: ^c[0-9a-f]{32}$
                                type: string
                            required:
                            - addon
                            - content
                            type: object
                          kind:
                            description: kind is FleetApproval. It is empty for a
                              GateApproval.
                            type: string
                          reason:
                            description: reason is the reason that it gives.
                            type: string
                          stages:
                            description: stages are the stages that it approves.
                            items:
                              description: Hook is the name of a Cluster API lifecycle
                                hook. The work that Lockkeeper does at a hook is a
                                stage.
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          usedAt:
                            description: usedAt is when it first took effect.
                            format: date-time
                            type: string
                        required:
                        - approval
                        - reason
                        - usedAt
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    policies:
                      description: policies are the policies and halts that were in
                        force, once for each generation.
                      items:
                        description: PolicyRecord is a policy or a halt that is, or
                          was, in force.
                        properties:
                          binding:
                            description: binding means that no namespace can lift
                              it.
                            type: boolean
                          demands:
                            description: demands say in words what it asks for.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                          generation:
                            description: generation is the object's generation.
                            format: int64
                            type: integer
                          kind:
                            description: kind is UpgradePolicy, FleetPolicy, Halt
                              or FleetHalt.
                            type: string
                          name:
                            description: name is the object's name.
                            type: string
                          wave:
                            description: wave is the Cluster's place among a FleetPolicy's
                              waves, if that has any.
                            properties:
                              name:
                                description: name is empty for the Clusters that no
                                  wave selects, which come last.
                                type: string
                              number:
                                description: number counts the waves from 1.
                                format: int32
                                type: integer
                            type: object
                        required:
                        - kind
                        - name
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    result:
                      description: result is InProgress, Completed, or Superseded
                        if the target changed.
                      enum:
                      - InProgress
                      - Completed
                      - Superseded
                      type: string
                    stages:
                      description: stages are the stages in the order in which they
                        came.
                      items:
                        description: StageRecord is the record of one stage in one
                          step.
                        properties:
                          checks:
                            description: checks are the results behind the stage's
                              last verdict.
                            items:
                              description: CheckRecord is what a check found when
                                a decision was last made.
                              properties:
                                effect:
                                  description: effect says whether a finding Held,
                                    or was Audited or Overridden.
                                  enum:
                                  - Held
                                  - Audited
                                  - Overridden
                                  type: string
                                name:
                                  description: name is the check's name.
                                  type: string
                                reason:
                                  description: reason is its reason.
                                  type: string
                                result:
                                  description: result is its result.
                                  enum:
                                  - Passed
                                  - Warning
                                  - Waiting
                                  - Failed
                                  - Unknown
                                  type: string
                              required:
                              - name
                              - reason
                              - result
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          finishedAt:
                            description: finishedAt is when Cluster API was seen to
                              have gone on.
                            format: date-time
                            type: string
                          hook:
                            description: hook is the stage.
                            type: string
                          policyChange:
                            description: policyChange is set if a hold at this stage
                              ended because a policy was edited, deleted or replaced.
                              It says which hold.
                            type: string
                          result:
                            description: result is Held while the stage holds, and
                              then Passed, Overridden, Audited, HandedOver, Skipped,
                              NoHook, Superseded or Unobserved.
                            type: string
                          startedAt:
                            description: startedAt is when Cluster API first asked.
                            format: date-time
                            type: string
                          version:
                            description: version is the step's Kubernetes version,
                              or at the first and last stage the final target.
                            type: string
                          waits:
                            description: waits says what held the stage, or would
                              have, and for how long.
                            items:
                              description: WaitRecord is the time that a stage spent
                                on one cause.
                              properties:
                                check:
                                  description: check is the check's name.
                                  type: string
                                effect:
                                  description: effect says whether the finding Held
                                    the stage, or was Audited or Overridden.
                                  enum:
                                  - Held
                                  - Audited
                                  - Overridden
                                  type: string
                                reason:
                                  description: reason is the finding's reason.
                                  type: string
                                seconds:
                                  description: seconds is the time spent in spells
                                    that have ended.
                                  format: int64
                                  type: integer
                                since:
                                  description: since is the start of a spell that
                                    has not ended.
                                  format: date-time
                                  type: string
                              required:
                              - check
                              - effect
                              - reason
                              - seconds
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - hook
                        - result
                        - startedAt
                        - version
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    startedAt:
                      description: startedAt is when the upgrade was first seen.
                      format: date-time
                      type: string
                    toVersion:
                      description: toVersion is the final target.
                      type: string
                  required:
                  - result
                  - startedAt
                  - toVersion
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              ignoredDecisions:
                description: ignoredDecisions are the first approvals and overrides
                  for this Cluster that do not count, and why.
                items:
                  description: IgnoredDecision is an approval or an override that
                    does not count, or a part of which never can.
                  properties:
                    approval:
                      description: approval is its kind and name.
                      type: string
                    message:
                      description: message says why.
                      type: string
                    reason:
                      description: reason is the cause, as one word.
                      type: string
                  required:
                  - approval
                  - message
                  - reason
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              inForce:
                description: inForce are the policies and halts that apply, and what
                  each demands.
                items:
                  description: PolicyRecord is a policy or a halt that is, or was,
                    in force.
                  properties:
                    binding:
                      description: binding means that no namespace can lift it.
                      type: boolean
                    demands:
                      description: demands say in words what it asks for.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    generation:
                      description: generation is the object's generation.
                      format: int64
                      type: integer
                    kind:
                      description: kind is UpgradePolicy, FleetPolicy, Halt or FleetHalt.
                      type: string
                    name:
                      description: name is the object's name.
                      type: string
                    wave:
                      description: wave is the Cluster's place among a FleetPolicy's
                        waves, if that has any.
                      properties:
                        name:
                          description: name is empty for the Clusters that no wave
                            selects, which come last.
                          type: string
                        number:
                          description: number counts the waves from 1.
                          format: int32
                          type: integer
                      type: object
                  required:
                  - kind
                  - name
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              migration:
                description: migration is a Kamaji tenant's latest move to another
                  DataStore, if it has had one.
                properties:
                  earlierLosses:
                    description: earlierLosses are those of the migrations before
                      this one that have been neither restored nor accepted.
                    items:
                      description: MigrationLoss is what a migration left behind in
                        a store.
                      properties:
                        from:
                          description: from is the DataStore that has the keys.
                          type: string
                        lostKeys:
                          description: lostKeys are without the tenant's prefix.
                          items:
                            type: string
                          maxItems: 100
                          type: array
                          x-kubernetes-list-type: atomic
                        to:
                          description: to is the DataStore that they did not reach.
                          type: string
                      required:
                      - from
                      - lostKeys
                      - to
                      type: object
                    maxItems: 4
                    type: array
                    x-kubernetes-list-type: atomic
                  exact:
                    description: exact means that no other key than those of lostKeys
                      was lost.
                    type: boolean
                  from:
                    description: from is the DataStore that the tenant left.
                    type: string
                  id:
                    description: id tells this migration from others between the same
                      stores.
                    type: string
                  lostKeys:
                    description: lostKeys are keys that the copy left behind and the
                      new store still lacks, without the tenant's prefix.
                    items:
                      type: string
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  recreatedKeys:
                    description: recreatedKeys are some objects that show the new
                      store to have another cluster.
                    items:
                      type: string
                    maxItems: 3
                    type: array
                    x-kubernetes-list-type: atomic
                  revivedKeys:
                    description: revivedKeys are some deleted objects that the migration
                      brought back.
                    items:
                      type: string
                    maxItems: 3
                    type: array
                    x-kubernetes-list-type: atomic
                  rolledBackKeys:
                    description: rolledBackKeys are some objects of which the new
                      store has an older version.
                    items:
                      type: string
                    maxItems: 3
                    type: array
                    x-kubernetes-list-type: atomic
                  settled:
                    description: settled means that nothing is left to watch for,
                      so the stores are not asked until the next gate.
                    type: boolean
                  to:
                    description: to is the DataStore that it uses.
                    type: string
                  verified:
                    description: verified means that both stores were compared, and
                      no fault was found or is left.
                    type: boolean
                required:
                - from
                - id
                - to
                type: object
              nextMinor:
                description: nextMinor has the findings behind condition Upgradeable.
                  It is absent during an upgrade.
                properties:
                  findings:
                    description: findings are those that did not pass, worst first.
                    items:
                      description: CheckStatus is one finding of a check.
                      properties:
                        addon:
                          description: addon is the addon that the finding is about,
                            by which it can be overridden alone.
                          type: string
                        effect:
                          description: effect says whether a Waiting, Failed or Unknown
                            finding Held the upgrade, or was Audited or Overridden.
                          enum:
                          - Held
                          - Audited
                          - Overridden
                          type: string
                        message:
                          description: message says what was seen.
                          type: string
                        name:
                          description: name is the check's name, as a GateApproval
                            takes it.
                          type: string
                        notBefore:
                          description: notBefore is when a finding that only time
                            can clear will.
                          format: date-time
                          type: string
                        object:
                          description: object is what the finding is about, as "Kind
                            namespace/name".
                          type: string
                        reason:
                          description: reason is the cause, as one word.
                          type: string
                        remedy:
                          description: remedy says what to do about it.
                          type: string
                        requiredBy:
                          description: requiredBy names a FleetPolicy whose spec.require
                            demands it. Only its deciders can lift it.
                          type: string
                        result:
                          description: result is Passed, Warning, Waiting (expected
                            to clear by itself), Failed (needs a person) or Unknown
                            (no evidence).
                          enum:
                          - Passed
                          - Warning
                          - Waiting
                          - Failed
                          - Unknown
                          type: string
                        since:
                          description: since is when this reason was first seen for
                            this object at this stage.
                          format: date-time
                          type: string
                        stage:
                          description: stage is the stage that a finding of the approval
                            check is about. It may be earlier than the one that holds.
                          type: string
                      required:
                      - name
                      - reason
                      - result
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-type: atomic
                  fromVersion:
                    description: fromVersion is the control plane's version.
                    type: string
                  inputs:
                    description: inputs is a digest of the policies and addons that
                      it was worked out for. It is kept along with triedAt.
                    type: string
                  plan:
                    description: plan stands for the addon plan, if that had no obstacle.
                      Its warnings are among the findings.
                    properties:
                      definedKinds:
                        description: definedKinds are those whose CRDs the addons
                          would apply on the way.
                        items:
                          description: |-
                            GroupVersionKind unambiguously identifies a kind.  It doesn't anonymously include GroupVersion
                            to avoid automatic coercion.  It doesn't use a GroupVersion to avoid custom marshalling
                          properties:
                            group:
                              type: string
                            kind:
                              type: string
                            version:
                              type: string
                          required:
                          - group
                          - kind
                          - version
                          type: object
                        maxItems: 500
                        type: array
                        x-kubernetes-list-type: atomic
                      inputs:
                        description: inputs is a digest of all that the plan was made
                          from.
                        type: string
                      madeAt:
                        description: madeAt is when the charts were rendered. After
                          a day they are rendered again.
                        format: date-time
                        type: string
                    required:
                    - inputs
                    - madeAt
                    type: object
                  triedAt:
                    description: triedAt is when it was worked out. It is kept only
                      for a Cluster that is gated without a ClusterClass.
                    format: date-time
                    type: string
                  version:
                    description: version is the newest of the next minor that the
                      ClusterClass lists, or else that minor's first.
                    type: string
                required:
                - fromVersion
                - version
                type: object
              observedGeneration:
                description: observedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              policy:
                description: policy is the name of the UpgradePolicy that applies,
                  if any does.
                type: string
              recoveredAt:
                description: recoveredAt is when the last addon that had failed stopped
                  failing. A wave's soak begins no earlier.
                format: date-time
                type: string
              removed:
                description: removed lists the policies and addons that stopped applying
                  within the last minute. Gates wait for them to return.
                items:
                  description: RemovedObject is a policy or an addon that applied
                    to the Cluster, and has been deleted or no longer selects it.
                  properties:
                    binding:
                      description: binding means that it was a FleetPolicy with spec.require.
                      type: boolean
                    kind:
                      description: kind is UpgradePolicy, FleetPolicy or a kind of
                        addon.
                      type: string
                    name:
                      description: name is the object's name.
                      type: string
                    since:
                      description: since is when it was first missed.
                      format: date-time
                      type: string
                  required:
                  - kind
                  - name
                  - since
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              soak:
                description: soak is the clock of a soak that is under way.
                properties:
                  observedAt:
                    description: observedAt is a recent time at which the cluster
                      was seen healthy.
                    format: date-time
                    type: string
                  unobservedSeconds:
                    description: unobservedSeconds is the time since the soak began
                      that does not count, such as a pause or a time without a leader.
                    format: int64
                    type: integer
                required:
                - observedAt
                type: object
              verdict:
                description: verdict is the decision on spec.request. It is absent
                  while Cluster API is not waiting at a hook.
                properties:
                  decidedAt:
                    description: decidedAt is when the verdict last changed or was
                      confirmed.
                    format: date-time
                    type: string
                  inputs:
                    description: inputs is a digest of the Cluster's identity and
                      of the addons, policy and approvals that the decision rests
                      on.
                    type: string
                  message:
                    description: message is what Cluster API is told about a hold.
                    type: string
                  notBefore:
                    description: notBefore is the earliest that time alone can end
                      the hold, such as when a maintenance window opens.
                    format: date-time
                    type: string
                  open:
                    description: open is true if Cluster API may go on.
                    type: boolean
                  policies:
                    description: policies is a digest of the content of the UpgradePolicy
                      and the FleetPolicies that the decision rests on.
                    type: string
                  reason:
                    description: reason is the main cause, as one word.
                    type: string
                  request:
                    description: request is the request that was decided.
                    properties:
                      attempt:
                        description: attempt goes up whenever a handler asks for a
                          verdict, or for an old one to be confirmed.
                        format: int64
                        type: integer
                      clusterGeneration:
                        description: |-
                          clusterGeneration is the Cluster's generation at BeforeClusterUpgrade. It keeps the request of an upgrade
                          that was taken back from counting for a later one to the same version.
                        format: int64
                        type: integer
                      controlPlaneSteps:
                        description: controlPlaneSteps are the versions that the control
                          plane has still to take, in order.
                        items:
                          maxLength: 256
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      fromVersion:
                        description: |-
                          fromVersion is the Kubernetes version that the step leaves: the control plane's, or at the worker hooks
                          the oldest worker's. It is empty if neither Cluster API nor the previous request tells.
                        maxLength: 256
                        type: string
                      hook:
                        description: hook is the lifecycle hook.
                        enum:
                        - BeforeClusterCreate
                        - BeforeClusterUpgrade
                        - BeforeControlPlaneUpgrade
                        - AfterControlPlaneUpgrade
                        - BeforeWorkersUpgrade
                        - AfterWorkersUpgrade
                        - AfterClusterUpgrade
                        - BeforeClusterDelete
                        type: string
                      requestedAt:
                        description: requestedAt is when the request was first recorded.
                        format: date-time
                        type: string
                      targetVersion:
                        description: targetVersion is the Cluster's spec.topology.version.
                        maxLength: 256
                        type: string
                      toVersion:
                        description: toVersion is the Kubernetes version of the step.
                          At BeforeClusterUpgrade it is the final target.
                        maxLength: 256
                        type: string
                      workerSteps:
                        description: workerSteps are the versions that the workers
                          have still to take, in order.
                        items:
                          maxLength: 256
                          type: string
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                    required:
                    - hook
                    type: object
                  result:
                    description: result is the worst result among the findings that
                      hold, or Passed.
                    enum:
                    - Passed
                    - Warning
                    - Waiting
                    - Failed
                    - Unknown
                    type: string
                required:
                - decidedAt
                - inputs
                - open
                - reason
                - request
                - result
                type: object
              version:
                description: version is the Kubernetes version at which the Cluster
                  was last seen with no upgrade under way.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
