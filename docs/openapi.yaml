openapi: 3.0.3
info:
  title: Headroom
  version: '1'
  description: 'A script sends `Authorization: Bearer TOKEN`. On this page, your own
    sign-in is enough.'
paths:
  /api/v1/advice/{cluster}/:
    get:
      operationId: advice_retrieve
      description: What one buffer that sizes itself would have held for a pool, or
        for the pods of a selector.
      parameters:
      - in: query
        name: arrival_seconds
        schema:
          type: integer
          maximum: 86400
          minimum: 1
        description: In place of the observed time.
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      - in: query
        name: namespace
        schema:
          type: string
          default: ''
          minLength: 1
      - in: query
        name: pool
        schema:
          type: string
          default: ''
          minLength: 1
      - in: query
        name: selector
        schema:
          type: string
          default: ''
          minLength: 1
        description: Of pods in that namespace, such as app=runner.
      - in: query
        name: target
        schema:
          type: number
          format: double
          maximum: 99.9
          minimum: 50
          default: 95.0
        description: The percentage of new pods that should find room at once, for
          `self_sizing`.
      tags:
      - advice
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/GroupAdvice'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/boosts/:
    get:
      operationId: boosts_list
      description: Starts under a boost policy, boosted or not, the newest first.
        An address names a pod's newest.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: namespace
        schema:
          type: string
      - in: query
        name: node
        schema:
          type: string
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - cluster
          - -cluster
          - cluster_slug
          - -cluster_slug
          - original_cpu
          - -original_cpu
          - wanted_cpu
          - -wanted_cpu
          - granted_cpu
          - -granted_cpu
          - on_loan_cpu
          - -on_loan_cpu
          - created_at
          - -created_at
          - namespace
          - -namespace
          - uid
          - -uid
          - restart
          - -restart
          - pod
          - -pod
          - node
          - -node
          - workload
          - -workload
          - policy
          - -policy
          - booster
          - -booster
          - outcome
          - -outcome
          - reason_code
          - -reason_code
          - state
          - -state
          - scheduled_at
          - -scheduled_at
          - ready_at
          - -ready_at
          - seconds_to_ready
          - -seconds_to_ready
          - due_at
          - -due_at
          - ended_at
          - -ended_at
      - in: query
        name: outcome
        schema:
          type: string
          enum:
          - full
          - limit_only
          - partial
          - skipped
        description: |-
          Outcome

          * `full` - Full
          * `partial` - Partial
          * `limit_only` - Limit only
          * `skipped` - Skipped
      - in: query
        name: pod
        schema:
          type: string
      - in: query
        name: policy
        schema:
          type: string
        description: Policy, as Kind/name
      - in: query
        name: q
        schema:
          type: string
        description: Search
      - in: query
        name: since
        schema:
          type: string
          format: date-time
        description: Pods created at this time or later
      - in: query
        name: state
        schema:
          type: string
          enum:
          - active
          - deferred
          - gone
          - infeasible
          - pending
          - preview
          - recalled
          - rescued
          - reverted
          - reverting
          - unboosted
        description: |-
          State

          * `pending` - Pending
          * `active` - Active
          * `reverting` - Reverting
          * `deferred` - Deferred
          * `infeasible` - Infeasible
          * `reverted` - Reverted
          * `rescued` - Rescued
          * `recalled` - Recalled
          * `gone` - Gone
          * `unboosted` - Unboosted
          * `preview` - Preview
      - in: query
        name: until
        schema:
          type: string
          format: date-time
        description: Pods created before this time
      - in: query
        name: workload
        schema:
          type: string
        description: Workload, as Kind/name
      tags:
      - boosts
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedBoostList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/boosts/{cluster}/{namespace}/{name}/:
    get:
      operationId: boosts_retrieve
      description: Starts under a boost policy, boosted or not, the newest first.
        An address names a pod's newest.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      - in: path
        name: name
        schema:
          type: string
        required: true
      - in: path
        name: namespace
        schema:
          type: string
        required: true
      tags:
      - boosts
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Boost'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/buffers/:
    get:
      operationId: buffers_list
      description: 'CapacityBuffers: how many spare pods each holds, and how many
        fit today''s nodes.'
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: name
        schema:
          type: string
      - in: query
        name: namespace
        schema:
          type: string
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - cluster
          - -cluster
          - cluster_slug
          - -cluster_slug
          - namespace
          - -namespace
          - name
          - -name
          - state
          - -state
          - ready
          - -ready
          - replicas
          - -replicas
          - ready_replicas
          - -ready_replicas
          - limited_by_quota
          - -limited_by_quota
          - workload
          - -workload
          - shortfall_kind
          - -shortfall_kind
          - cause_code
          - -cause_code
          - depends_on_order
          - -depends_on_order
          - placeholders
          - -placeholders
          - on_loan
          - -on_loan
          - controller
          - -controller
          - injector
          - -injector
          - uid
          - -uid
          - terminating
          - -terminating
      - in: query
        name: q
        schema:
          type: string
        description: Search
      - in: query
        name: state
        schema:
          type: string
          enum:
          - external
          - healthy
          - limited
          - not_ready
          - short
          - unknown
          - unverified
        description: |-
          State

          * `not_ready` - Not ready
          * `short` - Short
          * `limited` - Limited
          * `unknown` - Unknown
          * `unverified` - Unverified
          * `healthy` - Healthy
          * `external` - External
      - in: query
        name: workload
        schema:
          type: string
        description: Workload, as Kind/name
      tags:
      - buffers
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedBufferList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
    post:
      operationId: buffers_create
      description: Create a buffer in the cluster.
      parameters:
      - in: query
        name: dry_run
        schema:
          enum:
          - 'true'
          - 'false'
          type: string
          default: 'false'
          minLength: 1
        description: |-
          The cluster checks the write, and stores nothing.

          * `true` - true
          * `false` - false
      tags:
      - buffers
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/NewBuffer'
            examples:
              SparePodsLikeADeployment's:
                value:
                  cluster: demo
                  namespace: shop
                  name: sale
                  spec:
                    scalableRef:
                      apiGroup: apps
                      kind: Deployment
                      name: checkout
                    replicas: 2
                summary: Spare pods like a Deployment's
        required: true
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '201':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WrittenBuffer'
          description: ''
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: The name is taken, or the buffer has changed since it was read.
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '415':
          description: The body is not JSON.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/buffers/{cluster}/{namespace}/{name}/:
    get:
      operationId: buffers_retrieve
      description: 'CapacityBuffers: how many spare pods each holds, and how many
        fit today''s nodes.'
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      - in: path
        name: name
        schema:
          type: string
        required: true
      - in: path
        name: namespace
        schema:
          type: string
        required: true
      tags:
      - buffers
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Buffer'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
    put:
      operationId: buffers_update
      description: Replace its spec. Fields that Headroom does not know stay.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      - in: query
        name: dry_run
        schema:
          enum:
          - 'true'
          - 'false'
          type: string
          default: 'false'
          minLength: 1
        description: |-
          The cluster checks the write, and stores nothing.

          * `true` - true
          * `false` - false
      - in: path
        name: name
        schema:
          type: string
        required: true
      - in: path
        name: namespace
        schema:
          type: string
        required: true
      tags:
      - buffers
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/BufferEdit'
            examples:
              SparePodsLikeADeployment's:
                value:
                  spec:
                    scalableRef:
                      apiGroup: apps
                      kind: Deployment
                      name: checkout
                    replicas: 2
                summary: Spare pods like a Deployment's
        required: true
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WrittenBuffer'
          description: ''
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: The name is taken, or the buffer has changed since it was read.
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '415':
          description: The body is not JSON.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
    patch:
      operationId: buffers_partial_update
      description: Merge into its spec.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      - in: query
        name: dry_run
        schema:
          enum:
          - 'true'
          - 'false'
          type: string
          default: 'false'
          minLength: 1
        description: |-
          The cluster checks the write, and stores nothing.

          * `true` - true
          * `false` - false
      - in: path
        name: name
        schema:
          type: string
        required: true
      - in: path
        name: namespace
        schema:
          type: string
        required: true
      tags:
      - buffers
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PatchedBufferEdit'
            examples:
              SparePodsLikeADeployment's:
                value:
                  spec:
                    scalableRef:
                      apiGroup: apps
                      kind: Deployment
                      name: checkout
                    replicas: 2
                summary: Spare pods like a Deployment's
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WrittenBuffer'
          description: ''
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: The name is taken, or the buffer has changed since it was read.
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '415':
          description: The body is not JSON.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
    delete:
      operationId: buffers_destroy
      description: Delete it, with the PodTemplate that it owns. `resource_version`
        may be in a JSON body instead.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      - in: query
        name: dry_run
        schema:
          enum:
          - 'true'
          - 'false'
          type: string
          default: 'false'
          minLength: 1
        description: |-
          The cluster checks the write, and stores nothing.

          * `true` - true
          * `false` - false
      - in: path
        name: name
        schema:
          type: string
        required: true
      - in: path
        name: namespace
        schema:
          type: string
        required: true
      - in: query
        name: resource_version
        schema:
          type: string
          maxLength: 64
          minLength: 1
        description: As you read it. If the buffer was edited since, 409.
      tags:
      - buffers
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '204':
          description: No response body
        '409':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
          description: The name is taken, or the buffer has changed since it was read.
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '415':
          description: The body is not JSON.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/buffers/{cluster}/{namespace}/{name}/history/:
    get:
      operationId: buffers_history_list
      description: The buffer's samples, the newest first. Each holds until the next.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: path
        name: name
        schema:
          type: string
        required: true
      - in: path
        name: namespace
        schema:
          type: string
        required: true
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - at
          - -at
          - state
          - -state
          - replicas
          - -replicas
          - ready_replicas
          - -ready_replicas
          - placeholders
          - -placeholders
          - chunk_cpu
          - -chunk_cpu
          - chunk_memory
          - -chunk_memory
      tags:
      - buffers
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedSampleList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/buffers/{cluster}/{namespace}/{name}/virtual-pods/:
    get:
      operationId: buffers_virtual_pods_list
      description: Its spare pods, the placed ones first.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: path
        name: name
        schema:
          type: string
        required: true
      - in: path
        name: namespace
        schema:
          type: string
        required: true
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - name
          - -name
      tags:
      - buffers
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedVirtualPodList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/changes/:
    get:
      operationId: changes_list
      description: Who created, changed or deleted which buffer through Headroom,
        the newest first.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: name
        schema:
          type: string
      - in: query
        name: namespace
        schema:
          type: string
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - id
          - -id
          - cluster
          - -cluster
          - namespace
          - -namespace
          - at
          - -at
          - name
          - -name
          - action
          - -action
          - user
          - -user
          - confirmed
          - -confirmed
      - in: query
        name: q
        schema:
          type: string
        description: Search
      - in: query
        name: user
        schema:
          type: string
      tags:
      - changes
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedChangeList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/clusters/:
    get:
      operationId: clusters_list
      description: The mirrored clusters, how current each is, and which kinds Headroom
        can read there.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - name
          - -name
          - slug
          - -slug
          - version
          - -version
          - synced_at
          - -synced_at
          - reconciled_at
          - -reconciled_at
      - in: query
        name: q
        schema:
          type: string
        description: Search
      tags:
      - clusters
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedClusterList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/clusters/{slug}/:
    get:
      operationId: clusters_retrieve
      description: The mirrored clusters, how current each is, and which kinds Headroom
        can read there.
      parameters:
      - in: path
        name: slug
        schema:
          type: string
        required: true
      tags:
      - clusters
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Cluster'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/cost/:
    get:
      operationId: cost_retrieve
      description: Idle room by buffer and by namespace, the costliest first, beside
        what it and the boosts bought.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
          maxLength: 512
          minLength: 1
        description: The cluster's name.
      - in: query
        name: namespace
        schema:
          type: string
          maxLength: 253
          minLength: 1
      - in: query
        name: since
        schema:
          type: string
          format: date-time
        description: By default, 24 hours ago.
      - in: query
        name: until
        schema:
          type: string
          format: date-time
        description: By default, now.
      tags:
      - cost
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/CostReport'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/failures/:
    get:
      operationId: failures_list
      description: The loss of each zone, and of each node whose loss leaves pods
        waiting. Zones come first.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - in: query
        name: kind
        schema:
          type: string
          enum:
          - node
          - zone
        description: |-
          Kind

          * `zone` - Zone
          * `node` - Node
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: name
        schema:
          type: string
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - cluster
          - -cluster
          - cluster_slug
          - -cluster_slug
          - kind
          - -kind
          - name
          - -name
          - state
          - -state
          - passes
          - -passes
          - lost_nodes
          - -lost_nodes
          - needed
          - -needed
          - short
          - -short
          - without_node
          - -without_node
          - workload_count
          - -workload_count
      - in: query
        name: q
        schema:
          type: string
        description: Search
      - in: query
        name: state
        schema:
          type: string
          enum:
          - by_design
          - not_survived
          - survived
          - unverified
          - waits
        description: |-
          State

          * `not_survived` - Not survived
          * `unverified` - Unverified
          * `by_design` - By design
          * `waits` - Waits
          * `survived` - Survived
      tags:
      - failures
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedFailureList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/findings/:
    get:
      operationId: findings_list
      description: What an operator should know and what to do about it, the most
        severe first.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name
      - in: query
        name: code
        schema:
          type: string
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - in: query
        name: kind
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: name
        schema:
          type: string
      - in: query
        name: namespace
        schema:
          type: string
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - cluster
          - -cluster
          - cluster_slug
          - -cluster_slug
          - id
          - -id
          - namespace
          - -namespace
          - name
          - -name
          - kind
          - -kind
          - code
          - -code
          - severity
          - -severity
          - workload
          - -workload
          - part_of
          - -part_of
          - first_seen
          - -first_seen
      - in: query
        name: q
        schema:
          type: string
        description: Search
      - in: query
        name: severity
        schema:
          type: string
          enum:
          - critical
          - info
          - warning
        description: |-
          Severity

          * `critical` - Critical
          * `warning` - Warning
          * `info` - Info
      - in: query
        name: workload
        schema:
          type: string
        description: Workload, as Kind/name
      tags:
      - findings
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedFindingList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/hpas/:
    get:
      operationId: hpas_list
      description: 'HorizontalPodAutoscalers: the pods that each counts, and what
        it proposes by label and by owner.'
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: mode
        schema:
          type: string
          enum:
          - advising
          - built_in
          - handed_over
          - scaling
        description: |-
          Mode

          * `built_in` - Built in
          * `advising` - Advising
          * `handed_over` - Handed over
          * `scaling` - Scaling
      - in: query
        name: name
        schema:
          type: string
      - in: query
        name: namespace
        schema:
          type: string
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - cluster
          - -cluster
          - cluster_slug
          - -cluster_slug
          - namespace
          - -namespace
          - name
          - -name
          - workload
          - -workload
          - min_replicas
          - -min_replicas
          - max_replicas
          - -max_replicas
          - current_replicas
          - -current_replicas
          - desired_replicas
          - -desired_replicas
          - strategy
          - -strategy
          - mode
          - -mode
          - scaled_by
          - -scaled_by
          - selected_pods
          - -selected_pods
          - foreign_pod_count
          - -foreign_pod_count
          - stale_metrics
          - -stale_metrics
      - in: query
        name: q
        schema:
          type: string
        description: Search
      - in: query
        name: scaled_by
        schema:
          type: string
          enum:
          - headroom
          - kubernetes
          - nobody
          - unknown
        description: |-
          Scaled by

          * `kubernetes` - Kubernetes
          * `headroom` - Headroom
          * `nobody` - Nobody
          * `unknown` - Unknown
      - in: query
        name: workload
        schema:
          type: string
        description: Workload, as Kind/name
      tags:
      - hpas
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedHpaList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/hpas/{cluster}/{namespace}/{name}/:
    get:
      operationId: hpas_retrieve
      description: 'HorizontalPodAutoscalers: the pods that each counts, and what
        it proposes by label and by owner.'
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      - in: path
        name: name
        schema:
          type: string
        required: true
      - in: path
        name: namespace
        schema:
          type: string
        required: true
      tags:
      - hpas
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Hpa'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/nodes/:
    get:
      operationId: nodes_list
      description: Each node's room by requests, in millicores and bytes. It is null
        where pods cannot be read.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name
      - in: query
        name: cpu_free_percent_max
        schema:
          type: integer
      - in: query
        name: cpu_free_percent_min
        schema:
          type: integer
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: memory_free_percent_max
        schema:
          type: integer
      - in: query
        name: memory_free_percent_min
        schema:
          type: integer
      - in: query
        name: name
        schema:
          type: string
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - cluster
          - -cluster
          - cluster_slug
          - -cluster_slug
          - name
          - -name
          - zone
          - -zone
          - state
          - -state
          - cordoned
          - -cordoned
          - cpu
          - -cpu
          - memory
          - -memory
          - hourly_price
          - -hourly_price
          - pods
          - -pods
          - placeholders
          - -placeholders
          - cpu_used
          - -cpu_used
          - cpu_boosted
          - -cpu_boosted
          - cpu_buffer
          - -cpu_buffer
          - cpu_pause
          - -cpu_pause
          - cpu_free
          - -cpu_free
          - cpu_free_percent
          - -cpu_free_percent
          - memory_used
          - -memory_used
          - memory_buffer
          - -memory_buffer
          - memory_pause
          - -memory_pause
          - memory_free
          - -memory_free
          - memory_free_percent
          - -memory_free_percent
      - in: query
        name: pool
        schema:
          type: string
      - in: query
        name: q
        schema:
          type: string
        description: Search
      - in: query
        name: state
        schema:
          type: string
          enum:
          - cordoned
          - not_ready
          - ready
        description: |-
          State

          * `not_ready` - Not ready
          * `cordoned` - Cordoned
          * `ready` - Ready
      - in: query
        name: zone
        schema:
          type: string
        description: Zone, or - for nodes without one
      tags:
      - nodes
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedNodeList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/pools/:
    get:
      operationId: pools_list
      description: 'What the node autoscaler can grow: Karpenter''s NodePools and
        Cluster Autoscaler''s groups.'
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - in: query
        name: kind
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: name
        schema:
          type: string
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - cluster
          - -cluster
          - cluster_slug
          - -cluster_slug
          - name
          - -name
          - kind
          - -kind
          - state
          - -state
          - weight
          - -weight
          - nodes
          - -nodes
          - nodes_on_their_way
          - -nodes_on_their_way
          - seconds
          - -seconds
      - in: query
        name: q
        schema:
          type: string
        description: Search
      - in: query
        name: state
        schema:
          type: string
          enum:
          - at_limit
          - can_grow
          - stopped
          - unknown
        description: |-
          State

          * `stopped` - Stopped
          * `at_limit` - At limit
          * `unknown` - Unknown
          * `can_grow` - Can grow
      tags:
      - pools
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedPoolList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/timeline/:
    get:
      operationId: timeline_list
      description: Shortfalls, refills, scalings, boosts and edits, the newest first.
      parameters:
      - in: query
        name: category
        schema:
          type: string
          enum:
          - autoscaler
          - boost
          - edit
          - node
          - refill
          - revert
          - scaling
          - shortfall
        description: |-
          Category

          * `shortfall` - Shortfall
          * `refill` - Refill
          * `scaling` - Scaling
          * `boost` - Boost
          * `edit` - Edit
          * `autoscaler` - Autoscaler
          * `node` - Node
          * `revert` - Revert
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - in: query
        name: kind
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: name
        schema:
          type: string
        description: Name
      - in: query
        name: namespace
        schema:
          type: string
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - cluster
          - -cluster
          - cluster_slug
          - -cluster_slug
          - namespace
          - -namespace
          - at
          - -at
          - category
          - -category
          - kind
          - -kind
          - name
          - -name
          - workload
          - -workload
      - in: query
        name: q
        schema:
          type: string
        description: Search
      - in: query
        name: since
        schema:
          type: string
          format: date-time
        description: At this time or later
      - in: query
        name: until
        schema:
          type: string
          format: date-time
        description: Before this time
      - in: query
        name: workload
        schema:
          type: string
        description: Workload, as Kind/name
      tags:
      - timeline
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedEventList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/vpas/:
    get:
      operationId: vpas_list
      description: VerticalPodAutoscalers.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: mode
        schema:
          type: string
      - in: query
        name: name
        schema:
          type: string
      - in: query
        name: namespace
        schema:
          type: string
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - cluster
          - -cluster
          - cluster_slug
          - -cluster_slug
          - target
          - -target
          - namespace
          - -namespace
          - name
          - -name
          - workload
          - -workload
          - mode
          - -mode
          - fits_a_node
          - -fits_a_node
      - in: query
        name: q
        schema:
          type: string
        description: Search
      - in: query
        name: workload
        schema:
          type: string
        description: Workload, as Kind/name
      tags:
      - vpas
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedVpaList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/vpas/{cluster}/{namespace}/{name}/:
    get:
      operationId: vpas_retrieve
      description: VerticalPodAutoscalers.
      parameters:
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      - in: path
        name: name
        schema:
          type: string
        required: true
      - in: path
        name: namespace
        schema:
          type: string
        required: true
      tags:
      - vpas
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Vpa'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/waits/:
    get:
      operationId: waits_list
      description: How long each workload's pods waited for a node, the most time
        spent waiting first.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
          maxLength: 512
          minLength: 1
        description: The cluster's name.
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: namespace
        schema:
          type: string
          maxLength: 253
          minLength: 1
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - rank
          - -rank
      - in: query
        name: since
        schema:
          type: string
          format: date-time
        description: By default, 24 hours ago.
      - in: query
        name: until
        schema:
          type: string
          format: date-time
        description: By default, now.
      - in: query
        name: workload
        schema:
          type: string
          maxLength: 320
          minLength: 1
        description: As Kind/name.
      tags:
      - waits
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedWaitsList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/what-if/:
    post:
      operationId: what_if_create
      description: Would it fit? Scale workloads, lose or drain nodes, or apply manifests.
        Nothing is written.
      tags:
      - what-if
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Question'
            examples:
              EveryHPAAtItsMaximum:
                value:
                  hpa_max: true
                summary: Every HPA at its maximum
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/WhatIf'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '415':
          description: The body is not JSON.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/workloads/:
    get:
      operationId: workloads_list
      description: Deployments, StatefulSets and the other workloads, less those that
        another workload makes.
      parameters:
      - in: query
        name: cluster
        schema:
          type: string
        description: The cluster's name
      - name: cursor
        in: query
        required: false
        description: From a page's `next` or `previous`.
        schema:
          type: string
      - in: query
        name: kind
        schema:
          type: string
      - name: limit
        in: query
        required: false
        description: Results a page.
        schema:
          type: integer
          minimum: 1
          maximum: 1000
          default: 100
      - in: query
        name: name
        schema:
          type: string
      - in: query
        name: namespace
        schema:
          type: string
      - name: ordering
        in: query
        required: false
        description: A field, with `-` to reverse it. Nulls come last.
        schema:
          type: string
          enum:
          - cluster
          - -cluster
          - cluster_slug
          - -cluster_slug
          - namespace
          - -namespace
          - name
          - -name
          - kind
          - -kind
          - api_group
          - -api_group
          - workload
          - -workload
          - replicas
          - -replicas
          - ready_replicas
          - -ready_replicas
          - pod_cpu
          - -pod_cpu
          - pod_memory
          - -pod_memory
      - in: query
        name: q
        schema:
          type: string
        description: Search
      - in: query
        name: workload
        schema:
          type: string
        description: Workload, as Kind/name
      tags:
      - workloads
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PaginatedWorkloadList'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
  /api/v1/workloads/{cluster}/{namespace}/{kind}/{name}/advice/:
    get:
      operationId: workloads_advice_retrieve
      description: What a buffer that sizes itself would have held, and the fixed
        size that absorbs its bursts.
      parameters:
      - in: query
        name: arrival_seconds
        schema:
          type: integer
          maximum: 86400
          minimum: 1
        description: In place of the observed time.
      - in: path
        name: cluster
        schema:
          type: string
        required: true
      - in: path
        name: kind
        schema:
          type: string
        required: true
      - in: path
        name: name
        schema:
          type: string
        required: true
      - in: path
        name: namespace
        schema:
          type: string
        required: true
      - in: query
        name: share
        schema:
          type: integer
          maximum: 100
          minimum: 1
          default: 90
        description: The percentage of bursts to absorb.
      - in: query
        name: target
        schema:
          type: number
          format: double
          maximum: 99.9
          minimum: 50
          default: 95.0
        description: The percentage of new pods that should find room at once, for
          `self_sizing`.
      tags:
      - workloads
      security:
      - knoxApiToken: []
      - cookieAuth: []
      responses:
        '200':
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Advice'
          description: ''
        '400':
          description: The input is not valid. `fields` names what is wrong.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '401':
          description: There is no valid token or login.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '403':
          description: The role, its limits, Headroom's permissions or the cluster
            do not allow it.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '404':
          description: It does not exist, or is outside the account's limits.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '413':
          description: The body is too large.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '429':
          description: Too many requests. `Retry-After` has the seconds to wait.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
        '503':
          description: The database or, for a write, the cluster is unavailable.
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Error'
components:
  schemas:
    Accepted:
      type: object
      properties:
        until:
          type: string
          format: date
          description: It ends as this day begins, in UTC.
        reason:
          type: string
        'on':
          allOf:
          - $ref: '#/components/schemas/ObjectRef'
          description: 'What has the annotation: the finding''s subject, or its namespace.'
      required:
      - 'on'
      - reason
      - until
    ActionEnum:
      enum:
      - created
      - changed
      - deleted
      type: string
      description: |-
        * `created` - Created
        * `changed` - Changed
        * `deleted` - Deleted
    AddedInZone:
      type: object
      properties:
        zone:
          type: string
        like:
          type: string
          description: The node that they are copies of.
        nodes:
          type: integer
      required:
      - like
      - nodes
      - zone
    AddedShape:
      type: object
      properties:
        like:
          type: string
          description: A node of this shape.
        instance_type:
          type: string
        allocatable:
          type: object
          additionalProperties:
            type: string
        nodes:
          type: integer
        zones:
          type: array
          items:
            $ref: '#/components/schemas/AddedInZone'
      required:
      - allocatable
      - instance_type
      - like
      - nodes
      - zones
    Advice:
      type: object
      properties:
        share:
          type: integer
        observed_seconds:
          type: integer
        bursts:
          type: integer
        bursts_lacking:
          type: integer
        seconds_lacking:
          type: integer
          nullable: true
          description: For those bursts, at the pace so far.
        backtest:
          allOf:
          - $ref: '#/components/schemas/Backtest'
          nullable: true
          description: Null while bursts or `arrival` are lacking.
        cautions:
          type: array
          items:
            type: string
        stale:
          type: boolean
        since:
          type: string
          format: date-time
        arrival:
          allOf:
          - $ref: '#/components/schemas/Arrival'
          nullable: true
          description: Null if none is given, or seen by this account.
        self_sizing:
          allOf:
          - $ref: '#/components/schemas/Sizing'
          nullable: true
          description: Null while two days of history or `arrival` are lacking.
        prices:
          allOf:
          - $ref: '#/components/schemas/Prices'
          nullable: true
        machine_prices:
          type: array
          items:
            $ref: '#/components/schemas/MachinePrice'
          description: Of the types that the cost rests on.
      required:
      - arrival
      - backtest
      - bursts
      - bursts_lacking
      - cautions
      - machine_prices
      - observed_seconds
      - prices
      - seconds_lacking
      - self_sizing
      - share
      - since
      - stale
    Arrival:
      type: object
      properties:
        seconds:
          type: integer
        basis:
          allOf:
          - $ref: '#/components/schemas/BasisEnum'
          description: |-
            Given in the request, or observed from the creation of waiting pods or of the nodes.

            * `given` - given
            * `pods` - pods
            * `nodes` - nodes
        nodes:
          type: integer
          description: The arrivals that it is the median of.
      required:
      - basis
      - nodes
      - seconds
    Backtest:
      type: object
      properties:
        earlier:
          type: integer
          description: The bursts that the size is fitted to.
        later:
          type: integer
          description: The bursts that it is scored on.
        recommended:
          $ref: '#/components/schemas/Trial'
        today:
          $ref: '#/components/schemas/Trial'
        curve:
          type: array
          items:
            $ref: '#/components/schemas/Trial'
      required:
      - curve
      - earlier
      - later
      - recommended
      - today
    BasisEnum:
      enum:
      - given
      - pods
      - nodes
      type: string
      description: |-
        * `given` - given
        * `pods` - pods
        * `nodes` - nodes
    Blocker:
      type: object
      properties:
        kind:
          type: string
          description: NodePool, NodeGroup, CapacityQuota, or Pod where no node would
            help.
        name:
          type: string
        reason:
          type: string
        code:
          type: string
          description: One of limit, stopped, pod, pod_rules, no_machine, unsuited,
            no_pool, unknown.
      required:
      - code
      - kind
      - name
      - reason
    Booking:
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
          description: The ProvisioningRequest's.
        pods:
          type: integer
          description: Those that have yet to come.
        until:
          type: string
          format: date-time
          nullable: true
      required:
      - name
      - namespace
      - pods
      - until
    Boost:
      type: object
      properties:
        cluster:
          type: string
        cluster_slug:
          type: string
        stale:
          type: boolean
          description: The row may be out of date.
        preview:
          type: boolean
          readOnly: true
          description: 'The pod was not boosted: the row says what Headroom would
            grant with the boost permission.'
        original_cpu:
          type: string
          description: The pod's request, as a quantity such as 500m.
        wanted_cpu:
          type: string
        granted_cpu:
          type: string
        on_loan_cpu:
          type: string
          description: What the pod has still to give back.
        containers:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/ContainerBoost'
          readOnly: true
        created_at:
          type: string
          format: date-time
          description: When the pod was created, or restarted.
        namespace:
          type: string
          maxLength: 253
        uid:
          type: string
          maxLength: 128
        restart:
          type: integer
          description: How often the pod's containers had restarted. 0 for its first
            start.
          format: int64
        pod:
          type: string
          maxLength: 253
        node:
          type: string
          maxLength: 253
        workload:
          type: string
          maxLength: 320
        policy:
          type: string
          maxLength: 320
        booster:
          type: string
          maxLength: 32
        outcome:
          $ref: '#/components/schemas/OutcomeEnum'
        reason:
          type: string
        reason_code:
          type: string
          maxLength: 32
        state:
          $ref: '#/components/schemas/BoostStateEnum'
        scheduled_at:
          type: string
          format: date-time
          nullable: true
        ready_at:
          type: string
          format: date-time
          nullable: true
        seconds_to_ready:
          type: number
          format: double
          nullable: true
          description: From scheduling, or from the restart.
        due_at:
          type: string
          format: date-time
          nullable: true
        ended_at:
          type: string
          format: date-time
          nullable: true
      required:
      - booster
      - cluster
      - cluster_slug
      - containers
      - created_at
      - granted_cpu
      - on_loan_cpu
      - original_cpu
      - outcome
      - pod
      - preview
      - stale
      - state
      - uid
      - wanted_cpu
    BoostCost:
      type: object
      properties:
        cluster:
          type: string
        stale:
          type: boolean
        namespace:
          type: string
        policy:
          type: string
        workload:
          type: string
        pods_served:
          type: integer
          description: Boosted pods that became Ready.
        served_seconds:
          type: number
          format: double
          nullable: true
          description: Their mean time from a node to Ready.
        pods_compared:
          type: integer
          description: The workload's unboosted starts that had room.
        compared_seconds:
          type: number
          format: double
          nullable: true
        estimated_seconds_saved:
          type: number
          format: double
          nullable: true
        lent_core_hours:
          type: number
          format: double
          description: Until Ready.
        cost:
          type: number
          format: double
          nullable: true
          description: At the flat price of a core.
      required:
      - cluster
      - compared_seconds
      - cost
      - estimated_seconds_saved
      - lent_core_hours
      - namespace
      - pods_compared
      - pods_served
      - policy
      - served_seconds
      - stale
      - workload
    BoostStateEnum:
      enum:
      - pending
      - active
      - reverting
      - deferred
      - infeasible
      - reverted
      - rescued
      - recalled
      - gone
      - unboosted
      - preview
      type: string
      description: |-
        * `pending` - pending
        * `active` - active
        * `reverting` - reverting
        * `deferred` - deferred
        * `infeasible` - infeasible
        * `reverted` - reverted
        * `rescued` - rescued
        * `recalled` - recalled
        * `gone` - gone
        * `unboosted` - unboosted
        * `preview` - preview
    Buffer:
      type: object
      properties:
        cluster:
          type: string
        cluster_slug:
          type: string
        stale:
          type: boolean
          description: The row may be out of date.
        resource_version:
          type: string
          readOnly: true
          description: Changes with the spec and Headroom's annotations, and not with
            the status.
        namespace:
          type: string
          maxLength: 253
        name:
          type: string
          maxLength: 253
        state:
          $ref: '#/components/schemas/BufferStateEnum'
        ready:
          type: boolean
        reason:
          type: string
        replicas:
          type: integer
          nullable: true
          format: int64
        ready_replicas:
          type: integer
          nullable: true
          format: int64
        limited_by_quota:
          type: boolean
        workload:
          type: string
          maxLength: 320
        source:
          type: string
        chunk:
          type: object
          additionalProperties:
            type: string
        sizing:
          type: object
          additionalProperties: {}
          nullable: true
        schedule:
          allOf:
          - $ref: '#/components/schemas/Schedule'
          nullable: true
          description: Null without the schedule annotation.
        target:
          allOf:
          - $ref: '#/components/schemas/Target'
          nullable: true
          description: Null without the target annotation.
        shortfall:
          type: array
          items:
            $ref: '#/components/schemas/Cause'
        shortfall_kind:
          type: string
          maxLength: 16
        shortfall_message:
          type: string
        cause_code:
          type: string
          description: A stable word for the cause.
          maxLength: 32
        cause:
          type: string
          description: Why it is short, limited or not ready, in plain words.
        fix:
          type: string
          description: What would end that.
        outlook:
          $ref: '#/components/schemas/Outlook'
        zones:
          type: array
          items:
            $ref: '#/components/schemas/Zone'
        unverified:
          type: array
          items:
            type: string
        depends_on_order:
          type: boolean
        placeholders:
          type: integer
          description: Placeholder pods that are running.
          format: int64
        on_loan:
          type: integer
          description: Spare pods whose room startup boosts have borrowed.
          format: int64
        controller:
          type: string
          description: Another controller that sizes it.
          maxLength: 128
        injector:
          type: string
          description: An autoscaler that injects it.
          maxLength: 128
        spec:
          type: object
          additionalProperties: {}
          description: As its owner wrote it, also while Headroom resizes it.
        conditions:
          type: array
          items:
            type: object
            additionalProperties: {}
        uid:
          type: string
          maxLength: 128
        labels:
          type: object
          additionalProperties:
            type: string
        annotations:
          type: object
          additionalProperties:
            type: string
        terminating:
          type: boolean
          description: It is deleted, and stays only because of a finalizer.
      required:
      - annotations
      - cause
      - cause_code
      - chunk
      - cluster
      - cluster_slug
      - conditions
      - controller
      - depends_on_order
      - fix
      - injector
      - labels
      - limited_by_quota
      - name
      - namespace
      - on_loan
      - outlook
      - placeholders
      - ready
      - ready_replicas
      - reason
      - replicas
      - resource_version
      - schedule
      - shortfall
      - shortfall_kind
      - shortfall_message
      - sizing
      - source
      - spec
      - stale
      - state
      - target
      - terminating
      - uid
      - unverified
      - workload
      - zones
    BufferCost:
      type: object
      properties:
        idle_core_hours:
          type: number
          format: double
        idle_gib_hours:
          type: number
          format: double
        cost:
          type: number
          format: double
          nullable: true
          description: Null where no price is set.
        unpriced_core_hours:
          type: number
          format: double
          description: 'Left out of the cost: no price covers them.'
        earlier_cost:
          type: number
          format: double
          description: 'Not in the cost: what format version 2 recorded, in the prices
            and currency of its time.'
        bursts:
          type: integer
          nullable: true
          description: Measured ones. Null without a workload.
        absorbed:
          type: integer
          nullable: true
          description: Each pod had a node within 10 s.
        pods_served:
          type: integer
          description: Pods that took the held room.
        estimated_seconds_saved:
          type: number
          format: double
          nullable: true
          description: Null with nothing to compare.
        cluster:
          type: string
        stale:
          type: boolean
        namespace:
          type: string
        name:
          type: string
        workload:
          type: string
        pause_pods:
          type: boolean
          description: The row is of hand-made pause pods, and not of a buffer.
        deleted:
          type: boolean
        observed_hours:
          type: number
          format: double
          description: In which its fit was known.
        use:
          $ref: '#/components/schemas/UseEnum'
        why:
          type: string
        served_seconds:
          type: number
          format: double
          nullable: true
          description: The served pods' mean wait for a node.
        pods_compared:
          type: integer
          description: Pods that had to wait for a new node.
        compared_seconds:
          type: number
          format: double
          nullable: true
          description: Their mean wait.
        compared_with:
          type: string
          description: '`workloads` if they are of the workloads that it served, or
            else `cluster`: others of their pools.'
      required:
      - absorbed
      - bursts
      - cluster
      - compared_seconds
      - compared_with
      - cost
      - deleted
      - earlier_cost
      - estimated_seconds_saved
      - idle_core_hours
      - idle_gib_hours
      - name
      - namespace
      - observed_hours
      - pause_pods
      - pods_compared
      - pods_served
      - served_seconds
      - stale
      - unpriced_core_hours
      - use
      - why
      - workload
    BufferEdit:
      type: object
      properties:
        resource_version:
          type: string
          description: As you read it. If the buffer was edited since, 409.
          maxLength: 64
        spec:
          type: object
          additionalProperties: {}
          description: As in the CRD. In a PATCH it is merged, and null removes a
            field.
        annotations:
          type: object
          additionalProperties:
            type: string
            nullable: true
          description: Those under kube-headroom.io/. They are merged, and null removes
            one.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Set when the buffer is created. An edit may only send them
            back unchanged.
      required:
      - spec
    BufferStateEnum:
      enum:
      - not_ready
      - short
      - limited
      - unknown
      - unverified
      - healthy
      - external
      type: string
      description: |-
        * `not_ready` - not_ready
        * `short` - short
        * `limited` - limited
        * `unknown` - unknown
        * `unverified` - unverified
        * `healthy` - healthy
        * `external` - external
    CategoryEnum:
      enum:
      - shortfall
      - refill
      - scaling
      - boost
      - edit
      - autoscaler
      - node
      - revert
      type: string
      description: |-
        * `shortfall` - Shortfall
        * `refill` - Refill
        * `scaling` - Scaling
        * `boost` - Boost
        * `edit` - Edit
        * `autoscaler` - Autoscaler
        * `node` - Node
        * `revert` - Revert
    Cause:
      type: object
      properties:
        cause:
          type: string
        cause_code:
          type: string
        nodes:
          type: integer
      required:
      - cause
      - cause_code
      - nodes
    Change:
      type: object
      properties:
        id:
          type: integer
          readOnly: true
          format: int64
        cluster:
          type: string
        namespace:
          type: string
          maxLength: 253
        at:
          type: string
          format: date-time
        name:
          type: string
          maxLength: 253
        action:
          $ref: '#/components/schemas/ActionEnum'
        user:
          type: string
          description: The account's name at the time.
          maxLength: 150
        before:
          nullable: true
          description: Its spec, annotations and pod shape. Null if it is new.
        after:
          nullable: true
          description: Null if it is deleted.
        confirmed:
          type: boolean
          description: False if it is not known whether the cluster carried it out.
      required:
      - action
      - at
      - cluster
      - confirmed
      - id
      - name
      - user
    Cluster:
      type: object
      properties:
        name:
          type: string
          maxLength: 512
        slug:
          type: string
          maxLength: 512
          pattern: ^[-a-zA-Z0-9_]+$
        version:
          type: string
          maxLength: 64
        stale:
          type: boolean
          readOnly: true
        stale_reason:
          type: string
          readOnly: true
        synced_at:
          type: string
          format: date-time
          nullable: true
          description: When the mirror was last known to be current.
        reconciled_at:
          type: string
          format: date-time
          nullable: true
        nodes:
          type: integer
          nullable: true
          readOnly: true
          description: Null before the first sync, and for users limited to namespaces.
          format: int64
        pods:
          type: integer
          nullable: true
          readOnly: true
          description: Null before the first sync, and for users limited to namespaces.
          format: int64
        powers:
          type: array
          items:
            type: string
        kinds:
          type: object
          additionalProperties:
            $ref: '#/components/schemas/Kind'
          readOnly: true
      required:
      - kinds
      - name
      - nodes
      - pods
      - powers
      - slug
      - stale
      - stale_reason
    ContainerBoost:
      type: object
      properties:
        original:
          $ref: '#/components/schemas/Cpu'
        wanted:
          $ref: '#/components/schemas/Cpu'
        granted:
          $ref: '#/components/schemas/Cpu'
        target:
          allOf:
          - $ref: '#/components/schemas/Cpu'
          description: Where the revert leaves it.
        after_ready_seconds:
          type: integer
          nullable: true
      required:
      - after_ready_seconds
      - granted
      - original
      - target
      - wanted
    CostReport:
      type: object
      properties:
        since:
          type: string
          format: date-time
        until:
          type: string
          format: date-time
        buffers:
          type: array
          items:
            $ref: '#/components/schemas/BufferCost'
        truncated:
          type: boolean
          description: '`since` is later than asked for: too many samples.'
        downsampled:
          type: boolean
          description: Part of the range is, so figures are approximate.
        has_gaps:
          type: boolean
          description: Part of the range was not observed, and is not counted.
        prices:
          allOf:
          - $ref: '#/components/schemas/Prices'
          nullable: true
        machine_prices:
          type: array
          items:
            $ref: '#/components/schemas/MachinePrice'
          description: Of the types that held room, and of today's nodes.
        total:
          $ref: '#/components/schemas/TotalCost'
        namespaces:
          type: array
          items:
            $ref: '#/components/schemas/NamespaceCost'
        boosts:
          type: array
          items:
            $ref: '#/components/schemas/BoostCost'
      required:
      - boosts
      - buffers
      - downsampled
      - has_gaps
      - machine_prices
      - namespaces
      - prices
      - since
      - total
      - truncated
      - until
    Cpu:
      type: object
      properties:
        request:
          type: string
        limit:
          type: string
          nullable: true
      required:
      - limit
      - request
    Device:
      type: object
      properties:
        name:
          type: string
        total:
          type: integer
        used:
          type: integer
          nullable: true
        buffer:
          type: integer
          description: Held for spare pods, on top of those used.
      required:
      - buffer
      - name
      - total
      - used
    Drain:
      type: object
      properties:
        state:
          type: string
          description: One of finishes, stuck, unverified.
        nodes:
          type: integer
          description: The nodes to replace.
        batch:
          type: integer
        surge:
          type: integer
        emptied:
          type: integer
          description: The nodes of the batches that it gets through.
        stuck_at:
          type: array
          items:
            type: string
          description: The nodes that cannot be emptied.
        blocked_by:
          type: array
          items:
            $ref: '#/components/schemas/DrainBlocker'
          description: What refuses the evictions there.
        outages:
          type: array
          items:
            $ref: '#/components/schemas/WorkloadRef'
          description: The workloads that have no Ready pod at some moment.
        preempted:
          type: array
          items:
            $ref: '#/components/schemas/WorkloadRef'
          description: The workloads that lose pods to moved ones of a higher priority.
        without_node:
          type: array
          items:
            $ref: '#/components/schemas/WithoutNode'
          description: The pods that still wait when it ends or sticks.
        added_nodes:
          type: integer
          description: The nodes that an autoscaler adds meanwhile, and that it needs.
        surge_needed:
          type: integer
          nullable: true
          description: The least surge with which it finishes and no pod waits for
            a node.
        unverified:
          type: array
          items:
            type: string
          description: What is not evaluated.
      required:
      - added_nodes
      - batch
      - blocked_by
      - emptied
      - nodes
      - outages
      - preempted
      - state
      - stuck_at
      - surge
      - surge_needed
      - unverified
      - without_node
    DrainBlocker:
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
        reason_code:
          type: string
          description: One of several_budgets, no_scale, never_allows, too_few_ready.
        reason:
          type: string
        fix:
          type: string
      required:
      - fix
      - kind
      - name
      - namespace
      - reason
      - reason_code
    DrainQuestion:
      type: object
      properties:
        nodes:
          type: string
          description: A label selector. The nodes that match are replaced in turn.
        batch:
          type: integer
          minimum: 1
          default: 1
          description: The nodes that are drained at once.
        surge:
          type: integer
          minimum: 0
          default: 0
          description: New nodes that join before each batch.
      required:
      - nodes
    Error:
      type: object
      properties:
        code:
          type: string
        detail:
          type: string
        fields:
          type: object
          additionalProperties:
            type: array
            items:
              type: string
      required:
      - code
      - detail
      - fields
    Event:
      type: object
      properties:
        cluster:
          type: string
        cluster_slug:
          type: string
        namespace:
          type: string
          maxLength: 253
        at:
          type: string
          format: date-time
        category:
          $ref: '#/components/schemas/CategoryEnum'
        kind:
          type: string
          maxLength: 64
        name:
          type: string
          maxLength: 253
        workload:
          type: string
          maxLength: 320
        message:
          type: string
        details: {}
      required:
      - at
      - category
      - cluster
      - cluster_slug
      - kind
      - message
      - name
    Evictions:
      type: object
      properties:
        pods:
          type: integer
          description: The pods at risk, in every namespace. Karpenter picks among
            them.
        workloads:
          type: array
          items:
            type: string
          description: Up to 20 in the buffer's namespace, the fewest pods first.
        budgets_read:
          type: boolean
          description: If false, a budget may protect some of them.
        message:
          type: string
      required:
      - budgets_read
      - message
      - pods
      - workloads
    Failure:
      type: object
      properties:
        cluster:
          type: string
        cluster_slug:
          type: string
        stale:
          type: boolean
          description: The row may be out of date.
        checked_at:
          type: string
          format: date-time
          description: The moment that it is true of.
        kind:
          type: string
          description: One of zone, node.
        name:
          type: string
          maxLength: 253
        selector:
          type: string
          description: Asks the same of a what-if. It is empty for a node without
            a hostname label.
        state:
          type: string
          description: One of not_survived, unverified, by_design, waits, survived.
        passes:
          type: boolean
          description: As `plan --without-nodes --check` would judge it.
        lost_nodes:
          type: integer
          format: int64
        needed:
          type: integer
          description: The pods that look for another node.
          format: int64
        short:
          type: integer
          description: Those of them that find none of the other nodes.
          format: int64
        without_node:
          type: integer
          description: The pods that get no new node either, preempted ones too.
          format: int64
        workloads:
          type: array
          items:
            $ref: '#/components/schemas/StrandedWorkload'
          description: 'Those with pods that wait: the worst 50.'
        workload_count:
          type: integer
          description: How many have pods that wait.
          format: int64
        outlook:
          $ref: '#/components/schemas/Outlook'
        unchecked:
          type: array
          items:
            type: string
          description: 'What could not be checked: the first 50.'
        notes:
          type: array
          items:
            type: string
          description: How the question was taken.
      required:
      - checked_at
      - cluster
      - cluster_slug
      - kind
      - lost_nodes
      - name
      - needed
      - notes
      - outlook
      - passes
      - selector
      - short
      - stale
      - state
      - unchecked
      - without_node
      - workload_count
      - workloads
    Finding:
      type: object
      properties:
        cluster:
          type: string
        cluster_slug:
          type: string
        stale:
          type: boolean
          description: The row may be out of date.
        id:
          type: string
          description: Unique in its cluster. It stays while the code and the subject
            do.
        namespace:
          type: string
          maxLength: 253
        name:
          type: string
          maxLength: 253
        kind:
          type: string
          description: Of the object that it is about.
          maxLength: 64
        code:
          type: string
          maxLength: 64
        severity:
          $ref: '#/components/schemas/SeverityEnum'
        message:
          type: string
        fix:
          type: string
        manifest:
          type: string
          description: YAML to apply, where the fix has some.
        workload:
          type: string
          maxLength: 320
        objects:
          type: array
          items:
            $ref: '#/components/schemas/ObjectRef'
          description: The first is the one that it is about.
        part_of:
          type: string
          description: The code of the finding on the same subject that pages and
            alerts show for both.
          maxLength: 64
        first_seen:
          type: string
          format: date-time
          nullable: true
          description: When Headroom raised it. Null in `plan`.
        accepted:
          allOf:
          - $ref: '#/components/schemas/Accepted'
          nullable: true
      required:
      - accepted
      - cluster
      - cluster_slug
      - code
      - first_seen
      - fix
      - id
      - kind
      - manifest
      - message
      - name
      - namespace
      - objects
      - part_of
      - severity
      - stale
      - workload
    ForeignPod:
      type: object
      properties:
        name:
          type: string
        owner:
          type: string
          nullable: true
          description: As Kind/name.
        phase:
          type: string
      required:
      - name
      - owner
      - phase
    GroupAdvice:
      type: object
      properties:
        stale:
          type: boolean
        workloads:
          type: array
          items:
            type: string
          description: Those that it would serve, as NAMESPACE/KIND/NAME.
        pod_cpu:
          type: integer
          description: Millicores of one spare pod.
        pod_memory:
          type: integer
          description: Bytes of one spare pod.
        arrival:
          allOf:
          - $ref: '#/components/schemas/Arrival'
          nullable: true
          description: Null if none is given, or seen by this account.
        self_sizing:
          allOf:
          - $ref: '#/components/schemas/Sizing'
          nullable: true
          description: Null while history or `arrival` is lacking.
        prices:
          allOf:
          - $ref: '#/components/schemas/Prices'
          nullable: true
      required:
      - arrival
      - pod_cpu
      - pod_memory
      - prices
      - self_sizing
      - stale
      - workloads
    Hpa:
      type: object
      properties:
        cluster:
          type: string
        cluster_slug:
          type: string
        stale:
          type: boolean
          description: The row may be out of date.
        namespace:
          type: string
          maxLength: 253
        name:
          type: string
          maxLength: 253
        workload:
          type: string
          maxLength: 320
        min_replicas:
          type: integer
          format: int64
        max_replicas:
          type: integer
          format: int64
        current_replicas:
          type: integer
          nullable: true
          format: int64
        desired_replicas:
          type: integer
          nullable: true
          description: By the built-in controller.
          format: int64
        strategy:
          type: string
          maxLength: 32
        mode:
          $ref: '#/components/schemas/ModeEnum'
        scaled_by:
          allOf:
          - $ref: '#/components/schemas/ScaledByEnum'
          description: |-
            Who really scales the target. The mode says who is meant to.

            * `kubernetes` - kubernetes
            * `headroom` - headroom
            * `nobody` - nobody
            * `unknown` - unknown
        reason:
          type: string
          description: Why nobody scales it, or why that is not known.
        error:
          type: string
        selector:
          type: string
        selected_pods:
          type: integer
          format: int64
        foreign_pod_count:
          type: integer
          format: int64
        foreign_pods:
          type: array
          items:
            $ref: '#/components/schemas/ForeignPod'
        unreadable_owners:
          type: array
          items:
            type: string
          description: With any, selection falls back to labels.
        suggested_label:
          type: string
        proposals:
          allOf:
          - $ref: '#/components/schemas/Proposals'
          description: Replicas before bounds and behaviour. Null where the metric
            fails.
        metrics:
          type: array
          items:
            type: object
            additionalProperties: {}
          description: Each under both selections.
        stale_metrics:
          type: boolean
        patch:
          type: string
        decision:
          type: string
          description: Why Headroom keeps or changes the replicas.
      required:
      - cluster
      - cluster_slug
      - current_replicas
      - decision
      - desired_replicas
      - error
      - foreign_pod_count
      - foreign_pods
      - max_replicas
      - metrics
      - min_replicas
      - mode
      - name
      - namespace
      - patch
      - proposals
      - reason
      - scaled_by
      - selected_pods
      - selector
      - stale
      - stale_metrics
      - strategy
      - suggested_label
      - unreadable_owners
      - workload
    Kind:
      type: object
      properties:
        state:
          $ref: '#/components/schemas/KindStateEnum'
        message:
          type: string
      required:
      - message
      - state
    KindStateEnum:
      enum:
      - pending
      - synced
      - forbidden
      - not_installed
      - failing
      type: string
      description: |-
        * `pending` - pending
        * `synced` - synced
        * `forbidden` - forbidden
        * `not_installed` - not_installed
        * `failing` - failing
    Limit:
      type: object
      properties:
        kind:
          type: string
          description: The pool's own, or CapacityQuota.
        name:
          type: string
        resource:
          type: string
        limit:
          type: string
        used:
          type: string
      required:
      - kind
      - limit
      - name
      - resource
      - used
    MachinePrice:
      type: object
      properties:
        instance_type:
          type: string
        on_demand:
          type: number
          format: double
          nullable: true
          description: For an hour.
        spot:
          type: number
          format: double
          nullable: true
        region:
          type: string
          description: Empty where the list of prices names none.
      required:
      - instance_type
      - on_demand
      - region
      - spot
    MachineType:
      type: object
      properties:
        instance_type:
          type: string
        spot:
          type: boolean
        allocatable:
          type: object
          additionalProperties:
            type: string
        hourly_price:
          type: number
          format: double
          nullable: true
        seen:
          type: boolean
          description: False if it is known only from the file of machine types.
        zones:
          type: array
          items:
            type: string
      required:
      - allocatable
      - hourly_price
      - instance_type
      - seen
      - spot
      - zones
    ModeEnum:
      enum:
      - built_in
      - advising
      - handed_over
      - scaling
      type: string
      description: |-
        * `built_in` - built_in
        * `advising` - advising
        * `handed_over` - handed_over
        * `scaling` - scaling
    MoreNodes:
      type: object
      properties:
        nodes:
          type: integer
        placed:
          type: integer
          description: How many of the short pods they take.
        closes_gap:
          type: boolean
        cut_short:
          type: boolean
          description: The search stopped at its limit.
        shapes:
          type: array
          items:
            $ref: '#/components/schemas/AddedShape'
      required:
      - closes_gap
      - cut_short
      - nodes
      - placed
      - shapes
    NamespaceCost:
      type: object
      properties:
        buffers:
          type: integer
        unused:
          type: integer
          description: Buffers that nothing has drawn on.
        idle_core_hours:
          type: number
          format: double
        idle_gib_hours:
          type: number
          format: double
        cost:
          type: number
          format: double
          nullable: true
          description: Null where no price is set.
        unpriced_core_hours:
          type: number
          format: double
          description: 'Left out of the cost: no price covers them.'
        earlier_cost:
          type: number
          format: double
          description: 'Not in the cost: what format version 2 recorded, in the prices
            and currency of its time.'
        bursts:
          type: integer
          nullable: true
          description: Measured ones. Null without a workload.
        absorbed:
          type: integer
          nullable: true
          description: Each pod had a node within 10 s.
        pods_served:
          type: integer
          description: Pods that took the held room.
        estimated_seconds_saved:
          type: number
          format: double
          nullable: true
          description: Null with nothing to compare.
        cluster:
          type: string
        stale:
          type: boolean
        namespace:
          type: string
      required:
      - absorbed
      - buffers
      - bursts
      - cluster
      - cost
      - earlier_cost
      - estimated_seconds_saved
      - idle_core_hours
      - idle_gib_hours
      - namespace
      - pods_served
      - stale
      - unpriced_core_hours
      - unused
    NewBuffer:
      type: object
      properties:
        spec:
          type: object
          additionalProperties: {}
          description: As in the CRD. In a PATCH it is merged, and null removes a
            field.
        annotations:
          type: object
          additionalProperties:
            type: string
            nullable: true
          description: Those under kube-headroom.io/. They are merged, and null removes
            one.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Set when the buffer is created. An edit may only send them
            back unchanged.
        cluster:
          type: string
          description: Its name, and not its slug.
          maxLength: 512
        namespace:
          type: string
          maxLength: 63
        name:
          type: string
          maxLength: 253
      required:
      - cluster
      - name
      - namespace
      - spec
    NewNodes:
      type: object
      properties:
        name:
          type: string
          description: The pool's.
        zone:
          type: string
          description: Empty where neither the pods nor the pool fix it.
        instance_type:
          type: string
        nodes:
          type: integer
      required:
      - instance_type
      - name
      - nodes
      - zone
    Node:
      type: object
      properties:
        cluster:
          type: string
        cluster_slug:
          type: string
        stale:
          type: boolean
          description: The row may be out of date.
        name:
          type: string
          maxLength: 253
        zone:
          type: string
          maxLength: 253
        state:
          $ref: '#/components/schemas/NodeStateEnum'
        cordoned:
          type: boolean
          description: Also while it is not ready.
        version:
          type: string
        labels:
          type: object
          additionalProperties:
            type: string
        taints:
          type: array
          items:
            type: string
        buffers:
          type: array
          items:
            $ref: '#/components/schemas/NodeBuffer'
        pool:
          type: string
        devices:
          type: array
          items:
            $ref: '#/components/schemas/Device'
          description: GPUs and other extended resources.
        cpu:
          type: integer
          description: Allocatable.
          format: int64
        memory:
          type: integer
          description: Allocatable.
          format: int64
        hourly_price:
          type: number
          format: double
          nullable: true
          description: From the file of machine types.
        pinned_by:
          type: array
          items:
            $ref: '#/components/schemas/Pin'
          nullable: true
          description: What keeps its autoscaler from removing it. It is empty only
            if all was checked, and nothing does.
        pods:
          type: integer
          nullable: true
          description: All that have not ended, as kubectl counts them.
          format: int64
        placeholders:
          type: integer
          nullable: true
          description: The placeholders among them.
          format: int64
        cpu_used:
          type: integer
          nullable: true
          description: Requested, less what boosts have borrowed.
          format: int64
        cpu_boosted:
          type: integer
          nullable: true
          format: int64
        cpu_buffer:
          type: integer
          nullable: true
          description: Held by buffers and by pause pods.
          format: int64
        cpu_pause:
          type: integer
          nullable: true
          description: The part of cpu_buffer that pause pods hold.
          format: int64
        cpu_free:
          type: integer
          nullable: true
          description: 0 on a node that is cordoned or not ready.
          format: int64
        cpu_free_percent:
          type: integer
          nullable: true
          format: int64
        memory_used:
          type: integer
          nullable: true
          format: int64
        memory_buffer:
          type: integer
          nullable: true
          format: int64
        memory_pause:
          type: integer
          nullable: true
          format: int64
        memory_free:
          type: integer
          nullable: true
          format: int64
        memory_free_percent:
          type: integer
          nullable: true
          format: int64
      required:
      - buffers
      - cluster
      - cluster_slug
      - cordoned
      - cpu
      - cpu_boosted
      - cpu_buffer
      - cpu_free
      - cpu_free_percent
      - cpu_pause
      - cpu_used
      - devices
      - hourly_price
      - labels
      - memory
      - memory_buffer
      - memory_free
      - memory_free_percent
      - memory_pause
      - memory_used
      - name
      - pinned_by
      - placeholders
      - pods
      - pool
      - stale
      - state
      - taints
      - version
      - zone
    NodeBuffer:
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        chunks:
          type: integer
      required:
      - chunks
      - name
      - namespace
    NodeStateEnum:
      enum:
      - not_ready
      - cordoned
      - ready
      type: string
      description: |-
        * `not_ready` - not_ready
        * `cordoned` - cordoned
        * `ready` - ready
    ObjectRef:
      type: object
      properties:
        kind:
          type: string
        namespace:
          type: string
        name:
          type: string
      required:
      - kind
      - name
      - namespace
    OutcomeEnum:
      enum:
      - full
      - partial
      - limit_only
      - skipped
      type: string
      description: |-
        * `full` - full
        * `partial` - partial
        * `limit_only` - limit_only
        * `skipped` - skipped
    Outlook:
      type: object
      properties:
        verdict:
          type: string
          description: One of fits_now, fits_after_scale_up, blocked, unknown.
        nodes:
          type: integer
          description: The new nodes that these pods would land on, within the limits.
        nodes_on_their_way:
          type: integer
          description: Those of them that are asked for already.
        pools:
          type: array
          items:
            $ref: '#/components/schemas/NewNodes'
        blocked_pods:
          type: integer
          description: Pods that have no node even then.
        pods_in_doubt:
          type: integer
          description: Those of them for which that is not certain.
        blocked_by:
          type: array
          items:
            $ref: '#/components/schemas/Blocker'
        seconds:
          type: integer
          nullable: true
          description: The measured wait for those nodes.
        hourly_cost:
          type: number
          format: double
          nullable: true
        unpriced:
          type: string
          description: What the list of machine types lacks for that cost.
        reason:
          type: string
          description: Why the verdict is unknown.
        reason_code:
          type: string
          description: One of no_pool, not_yet, on_loan, not_asked.
        currency:
          type: string
          description: Of `hourly_cost`, where it is known.
      required:
      - blocked_by
      - blocked_pods
      - currency
      - hourly_cost
      - nodes
      - nodes_on_their_way
      - pods_in_doubt
      - pools
      - reason
      - reason_code
      - seconds
      - unpriced
      - verdict
    PaginatedBoostList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Boost'
    PaginatedBufferList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Buffer'
    PaginatedChangeList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Change'
    PaginatedClusterList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Cluster'
    PaginatedEventList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Event'
    PaginatedFailureList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Failure'
    PaginatedFindingList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Finding'
    PaginatedHpaList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Hpa'
    PaginatedNodeList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Node'
    PaginatedPoolList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Pool'
    PaginatedSampleList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Sample'
    PaginatedVirtualPodList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/VirtualPod'
    PaginatedVpaList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Vpa'
    PaginatedWaitsList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Waits'
    PaginatedWorkloadList:
      type: object
      required:
      - next
      - previous
      - results
      properties:
        next:
          type: string
          format: uri
          nullable: true
        previous:
          type: string
          format: uri
          nullable: true
        results:
          type: array
          items:
            $ref: '#/components/schemas/Workload'
    PatchedBufferEdit:
      type: object
      properties:
        resource_version:
          type: string
          description: As you read it. If the buffer was edited since, 409.
          maxLength: 64
        spec:
          type: object
          additionalProperties: {}
          description: As in the CRD. In a PATCH it is merged, and null removes a
            field.
        annotations:
          type: object
          additionalProperties:
            type: string
            nullable: true
          description: Those under kube-headroom.io/. They are merged, and null removes
            one.
        labels:
          type: object
          additionalProperties:
            type: string
          description: Set when the buffer is created. An edit may only send them
            back unchanged.
    Pin:
      type: object
      properties:
        code:
          type: string
          description: One of no_autoscaler, in_use, node_annotation, pool_minimum,
            pool_policy, pool_budget, disruption_budget, pod_annotation, no_controller,
            custom_controller, local_storage, system_pod, no_other_node, buffer, unchecked.
        reason:
          type: string
        fix:
          type: string
        kind:
          type: string
          description: Of the object that pins the node. For a pod, that is its workload.
        namespace:
          type: string
        name:
          type: string
        unless:
          type: string
          description: What Headroom cannot see, and would make this untrue.
        temporary:
          type: boolean
          description: It is expected to end by itself.
      required:
      - code
      - fix
      - kind
      - name
      - namespace
      - reason
      - temporary
      - unless
    Pool:
      type: object
      properties:
        cluster:
          type: string
        cluster_slug:
          type: string
        stale:
          type: boolean
          description: The row may be out of date.
        name:
          type: string
          maxLength: 253
        kind:
          type: string
          description: NodePool for Karpenter, NodeGroup for Cluster Autoscaler.
          maxLength: 16
        state:
          $ref: '#/components/schemas/PoolStateEnum'
        reason:
          type: string
          description: Why it cannot grow, or why that is not known.
        weight:
          type: integer
          format: int64
        nodes:
          type: integer
          format: int64
        nodes_on_their_way:
          type: integer
          format: int64
        limits:
          type: array
          items:
            $ref: '#/components/schemas/Limit'
        labels:
          type: object
          additionalProperties:
            type: string
        taints:
          type: array
          items:
            type: string
        machine_types:
          type: array
          items:
            $ref: '#/components/schemas/MachineType'
        unusable_types:
          type: array
          items:
            $ref: '#/components/schemas/UnusableTypes'
        seconds:
          type: integer
          nullable: true
          description: The measured wait for one of its nodes.
          format: int64
        bookings:
          type: array
          items:
            $ref: '#/components/schemas/Booking'
      required:
      - bookings
      - cluster
      - cluster_slug
      - kind
      - labels
      - limits
      - machine_types
      - name
      - nodes
      - nodes_on_their_way
      - reason
      - seconds
      - stale
      - state
      - taints
      - unusable_types
      - weight
    PoolStateEnum:
      enum:
      - stopped
      - at_limit
      - unknown
      - can_grow
      type: string
      description: |-
        * `stopped` - stopped
        * `at_limit` - at_limit
        * `unknown` - unknown
        * `can_grow` - can_grow
    Preempted:
      type: object
      properties:
        namespace:
          type: string
        kind:
          type: string
        name:
          type: string
        workload:
          type: string
        pods:
          type: integer
        without_node:
          type: integer
          description: Those of them that find no other of today's nodes.
        outlook:
          allOf:
          - $ref: '#/components/schemas/Outlook'
          description: For those pods.
      required:
      - kind
      - name
      - namespace
      - outlook
      - pods
      - without_node
      - workload
    Preview:
      type: object
      properties:
        limited_by:
          type: string
        findings:
          type: array
          items:
            type: string
        evictions:
          allOf:
          - $ref: '#/components/schemas/Evictions'
          nullable: true
          description: Set if its new nodes are likely to get unprotected pods evicted.
        gitops:
          type: string
          description: Set if a tool may undo the change.
        stale:
          type: string
          description: Why the figures may be out of date.
        yaml:
          type: string
      required:
      - evictions
      - findings
      - gitops
      - limited_by
      - stale
      - yaml
    Prices:
      type: object
      properties:
        currency:
          type: string
        core_hour:
          type: number
          format: double
          nullable: true
        gib_hour:
          type: number
          format: double
          nullable: true
      required:
      - core_hour
      - currency
      - gib_hour
    Proposals:
      type: object
      properties:
        label_selector:
          type: integer
          nullable: true
        owner_reference:
          type: integer
          nullable: true
      required:
      - label_selector
      - owner_reference
    Question:
      type: object
      properties:
        cluster:
          type: string
          nullable: true
          description: Its name. Needed where there are several.
          maxLength: 512
        scale:
          oneOf:
          - type: string
          - type: array
            items:
              type: string
          - type: object
            additionalProperties:
              type: integer
          nullable: true
          description: Each as NAMESPACE/KIND/NAME=N.
        hpa_max:
          type: boolean
          default: false
          description: Take every HPA to its maximum.
        without_nodes:
          oneOf:
          - type: string
          - type: array
            items:
              type: string
          nullable: true
          description: Label selectors. A node that matches any is lost.
        drain:
          allOf:
          - $ref: '#/components/schemas/DrainQuestion'
          nullable: true
        manifests:
          type: string
          default: ''
          description: YAML or JSON to apply, as one text.
        namespace:
          type: string
          default: ''
          description: For manifests that name none.
    Refused:
      type: object
      properties:
        pods:
          type: integer
        cause_code:
          type: string
        cause:
          type: string
        fix:
          type: string
      required:
      - cause
      - cause_code
      - fix
      - pods
    RoomChange:
      type: object
      properties:
        before:
          $ref: '#/components/schemas/RoomParts'
        after:
          $ref: '#/components/schemas/RoomParts'
      required:
      - after
      - before
    RoomParts:
      type: object
      properties:
        used:
          type: integer
        placed:
          type: integer
          description: By new, displaced and pending pods.
        buffer:
          type: integer
          description: Held by buffers and by pause pods.
        free:
          type: integer
        lost:
          type: integer
      required:
      - buffer
      - free
      - lost
      - placed
      - used
    Sample:
      type: object
      properties:
        at:
          type: string
          format: date-time
        state:
          type: string
          maxLength: 16
        replicas:
          type: integer
          nullable: true
          format: int64
        ready_replicas:
          type: integer
          nullable: true
          format: int64
        placeholders:
          type: integer
          format: int64
        chunk_cpu:
          type: integer
          format: int64
        chunk_memory:
          type: integer
          format: int64
      required:
      - at
      - state
    ScaledByEnum:
      enum:
      - kubernetes
      - headroom
      - nobody
      - unknown
      type: string
      description: |-
        * `kubernetes` - kubernetes
        * `headroom` - headroom
        * `nobody` - nobody
        * `unknown` - unknown
    Schedule:
      type: object
      properties:
        applies:
          type: boolean
          description: False if it is bad, or another controller sizes the buffer.
        error:
          type: string
        timezone:
          type: string
        window:
          type: string
          description: The open window that gives the size.
        replicas:
          type: integer
          nullable: true
          description: Its size, before limits and quotas.
        next_change:
          allOf:
          - $ref: '#/components/schemas/ScheduleChange'
          nullable: true
          description: Null if none is within 35 days.
      required:
      - applies
      - error
      - next_change
      - replicas
      - timezone
      - window
    ScheduleChange:
      type: object
      properties:
        at:
          type: string
          format: date-time
        replicas:
          type: integer
          nullable: true
          description: Null for the spec's size.
      required:
      - at
      - replicas
    Score:
      type: object
      properties:
        share:
          type: number
          format: double
          description: Of new pods, from 0 to 1, those that found room at once.
        mean_size:
          type: number
          format: double
          description: Spare pods.
        bought_per_day:
          type: number
          format: double
          description: Pods' worth of new nodes, if idle ones go after 10 minutes.
      required:
      - bought_per_day
      - mean_size
      - share
    SeverityEnum:
      enum:
      - critical
      - warning
      - info
      type: string
      description: |-
        * `critical` - critical
        * `warning` - warning
        * `info` - info
    Sizing:
      type: object
      properties:
        target:
          type: number
          format: double
          description: The percentage of new pods that should find room at once.
        days:
          type: number
          format: double
          description: That are scored.
        new_pods:
          type: integer
          description: For several workloads, counted in spare pods.
        own:
          allOf:
          - $ref: '#/components/schemas/Score'
          description: Of a buffer that sizes itself.
        fixed:
          allOf:
          - $ref: '#/components/schemas/Score'
          description: Of the fixed size that reaches the same share, chosen in hindsight.
        saving:
          type: number
          format: double
          nullable: true
          description: The fixed size over its own mean size.
        separate_size:
          type: number
          format: double
          nullable: true
          description: Of a fixed buffer for each workload, in all. Null for one.
        monthly_pod_cost:
          type: number
          format: double
          nullable: true
          description: Of one spare pod. Null where it has no price.
      required:
      - days
      - fixed
      - monthly_pod_cost
      - new_pods
      - own
      - saving
      - separate_size
      - target
    StrandedWorkload:
      type: object
      properties:
        namespace:
          type: string
        kind:
          type: string
        name:
          type: string
        workload:
          type: string
        displaced:
          type: integer
          description: Its pods on the lost nodes, or those that are preempted.
        short:
          type: integer
          description: Those that find none of the other nodes.
        without_node:
          type: integer
          description: Those that get no new node either.
        by_design:
          type: boolean
          description: They were built to go with the lost nodes.
        cause_code:
          type: string
        cause:
          type: string
        fix:
          type: string
      required:
      - by_design
      - cause
      - cause_code
      - displaced
      - fix
      - kind
      - name
      - namespace
      - short
      - without_node
      - workload
    Target:
      type: object
      properties:
        percent:
          type: number
          format: double
          nullable: true
          description: Of new pods, those that should find room at once.
        serves:
          type: string
          description: A label selector or `pool`. Empty for the buffer's own workload.
        state:
          type: string
          description: One of learnt, starting, too_little_history, no_pods, stale,
            invalid, unknown.
        reason:
          type: string
          description: Why it has no size from its target.
        replicas:
          type: integer
          nullable: true
          description: The learnt size, before limits and quotas.
        applies:
          type: boolean
          description: False where no permission lets that size reach the cluster.
      required:
      - applies
      - percent
      - reason
      - replicas
      - serves
      - state
    TotalCost:
      type: object
      properties:
        buffers:
          type: integer
        unused:
          type: integer
          description: Buffers that nothing has drawn on.
        idle_core_hours:
          type: number
          format: double
        idle_gib_hours:
          type: number
          format: double
        cost:
          type: number
          format: double
          nullable: true
          description: Null where no price is set.
        unpriced_core_hours:
          type: number
          format: double
          description: 'Left out of the cost: no price covers them.'
        earlier_cost:
          type: number
          format: double
          description: 'Not in the cost: what format version 2 recorded, in the prices
            and currency of its time.'
        bursts:
          type: integer
          nullable: true
          description: Measured ones. Null without a workload.
        absorbed:
          type: integer
          nullable: true
          description: Each pod had a node within 10 s.
        pods_served:
          type: integer
          description: Pods that took the held room.
        estimated_seconds_saved:
          type: number
          format: double
          nullable: true
          description: Null with nothing to compare.
      required:
      - absorbed
      - buffers
      - bursts
      - cost
      - earlier_cost
      - estimated_seconds_saved
      - idle_core_hours
      - idle_gib_hours
      - pods_served
      - unpriced_core_hours
      - unused
    Trial:
      type: object
      properties:
        size:
          type: integer
          description: Spare pods.
        absorbed_earlier:
          type: integer
        absorbed_later:
          type: integer
        idle_core_hours:
          type: number
          format: double
          description: Over `observed_seconds`.
        idle_gib_hours:
          type: number
          format: double
        cost:
          type: number
          format: double
          nullable: true
          description: Null unless all of that room has a price.
      required:
      - absorbed_earlier
      - absorbed_later
      - cost
      - idle_core_hours
      - idle_gib_hours
      - size
    UnusableTypes:
      type: object
      properties:
        lacks:
          type: string
          description: What their rows in the list of machine types lack.
        types:
          type: integer
        some:
          type: array
          items:
            type: string
          description: The first few names.
      required:
      - lacks
      - some
      - types
    UseEnum:
      enum:
      - unused
      - drawn_on
      - too_early
      - unknown
      - no_room
      type: string
      description: |-
        * `unused` - unused
        * `drawn_on` - drawn_on
        * `too_early` - too_early
        * `unknown` - unknown
        * `no_room` - no_room
    VirtualPod:
      type: object
      properties:
        name:
          type: string
        node:
          type: string
          nullable: true
          description: Null where it is not placed.
        stale:
          type: boolean
      required:
      - name
      - node
      - stale
    Vpa:
      type: object
      properties:
        cluster:
          type: string
        cluster_slug:
          type: string
        stale:
          type: boolean
          description: The row may be out of date.
        target:
          type: string
        namespace:
          type: string
          maxLength: 253
        name:
          type: string
          maxLength: 253
        workload:
          type: string
          maxLength: 320
        mode:
          type: string
          maxLength: 64
        recommendation:
          type: object
          additionalProperties:
            type: object
            additionalProperties:
              type: string
          description: By container.
        requests:
          type: object
          additionalProperties:
            type: object
            additionalProperties:
              type: string
          description: By container.
        fits_a_node:
          type: boolean
          nullable: true
        boost_policy:
          type: object
          additionalProperties: {}
          nullable: true
        error:
          type: string
      required:
      - boost_policy
      - cluster
      - cluster_slug
      - error
      - fits_a_node
      - mode
      - name
      - namespace
      - recommendation
      - requests
      - stale
      - target
      - workload
    Waits:
      type: object
      properties:
        cluster:
          type: string
        stale:
          type: boolean
        namespace:
          type: string
        workload:
          type: string
        pods:
          type: integer
          description: Created in the range, or still without a node at its start.
        pending:
          type: integer
          description: Without a node now.
        waited:
          type: integer
          description: Those that were unschedulable, unless held room served them
            within 2 s.
        wait_seconds:
          type: integer
          description: Of them all, with the pending ones so far.
        max_seconds:
          type: integer
          nullable: true
        cause:
          type: string
          description: Why the oldest pending pod has no node.
        cause_code:
          type: string
          description: A stable word for the cause.
        by_room:
          type: object
          additionalProperties:
            type: integer
          description: Pods by free, buffer, pause_pod, preempted, new_node, gated,
            none, unknown.
        p50_seconds:
          type: integer
          nullable: true
          description: From creation to a node, or so far.
        p95_seconds:
          type: integer
          nullable: true
          description: From creation to a node, or so far.
        mean_ready_seconds:
          type: number
          format: double
          nullable: true
          description: From a node to Ready.
      required:
      - by_room
      - cause
      - cause_code
      - cluster
      - max_seconds
      - mean_ready_seconds
      - namespace
      - p50_seconds
      - p95_seconds
      - pending
      - pods
      - stale
      - wait_seconds
      - waited
      - workload
    WhatIf:
      type: object
      properties:
        summary:
          type: string
        advice:
          type: array
          items:
            type: string
          description: What would close the gap, and what it drains.
        passes:
          type: boolean
          description: As `plan --check` would judge it.
        problems:
          type: array
          items:
            type: string
          description: What keeps it from passing.
        unchecked:
          type: array
          items:
            type: string
          description: What it brings that could not be checked. With any, it does
            not pass.
        state:
          type: string
          description: One of short, stuck, refused, unknown, unverified, fits.
        reason:
          type: string
          description: Why the state is unknown.
        needed:
          type: integer
          nullable: true
          description: New and displaced pods.
        placed:
          type: integer
          nullable: true
          description: Those of them that find a node.
        placed_in_held_room:
          type: integer
          nullable: true
          description: Those of the placed that find no free room, and preempt placeholders
            or pause pods.
        preempted_without_node:
          type: integer
          description: Preempted pods that find no other of today's nodes.
        short:
          type: integer
          nullable: true
          description: The others, and the scaled workloads' pods that stay pending.
        lost_nodes:
          type: integer
          nullable: true
        workloads:
          type: array
          items:
            $ref: '#/components/schemas/WhatIfWorkload'
        buffers:
          type: array
          items:
            $ref: '#/components/schemas/WhatIfBuffer'
        more_nodes:
          allOf:
          - $ref: '#/components/schemas/MoreNodes'
          nullable: true
          description: Null where no pod lacks a node.
        outlook:
          $ref: '#/components/schemas/Outlook'
        drain:
          allOf:
          - $ref: '#/components/schemas/Drain'
          nullable: true
          description: Null unless a drain is asked, and the nodes are known.
        zones:
          type: array
          items:
            $ref: '#/components/schemas/WhatIfZone'
        depends_on_order:
          type: boolean
        unverified:
          type: array
          items:
            type: string
          description: What is not evaluated, besides each workload's own.
        notes:
          type: array
          items:
            type: string
          description: How the question was taken.
        cluster:
          type: string
        stale:
          type: boolean
          description: The answer may be out of date.
      required:
      - advice
      - buffers
      - cluster
      - depends_on_order
      - drain
      - lost_nodes
      - more_nodes
      - needed
      - notes
      - outlook
      - passes
      - placed
      - placed_in_held_room
      - preempted_without_node
      - problems
      - reason
      - short
      - stale
      - state
      - summary
      - unchecked
      - unverified
      - workloads
      - zones
    WhatIfBuffer:
      type: object
      properties:
        namespace:
          type: string
        name:
          type: string
        replicas:
          type: integer
          description: Its size today.
        replicas_after:
          type: integer
          description: By its workload's new size, and the quota that is left.
        before:
          type: integer
          description: Spare pods that fit today.
        after:
          type: integer
        drained:
          type: integer
        unverified:
          type: array
          items:
            type: string
          description: What is not evaluated.
      required:
      - after
      - before
      - drained
      - name
      - namespace
      - replicas
      - replicas_after
      - unverified
    WhatIfWorkload:
      type: object
      properties:
        namespace:
          type: string
        kind:
          type: string
        name:
          type: string
        workload:
          type: string
        state:
          type: string
          description: One of short, stuck, refused, unknown, unverified, fits.
        current_replicas:
          type: integer
          nullable: true
          description: Its pods today, if it is scaled.
        replicas:
          type: integer
          nullable: true
          description: What it is scaled to.
        hpa:
          type: string
          description: The HPA whose maximum that is.
        new:
          type: integer
        displaced:
          type: integer
        removed:
          type: integer
        replaced:
          type: integer
          description: Pods that a new template replaces.
        pending:
          type: integer
          description: Its pods that wait for a node already, if it is scaled.
        pod_before:
          type: object
          additionalProperties:
            type: string
          description: One pod's requests today.
        pod_after:
          type: object
          additionalProperties:
            type: string
          description: Those of a new pod.
        rollout:
          type: string
          description: One of none, proceeds, stuck. It is about today's nodes.
        rollout_message:
          type: string
          description: Why it is stuck, and the fix.
        needed:
          type: integer
        placed:
          type: integer
          nullable: true
        placed_in_held_room:
          type: integer
          nullable: true
          description: Those of the placed that find no free room, and preempt placeholders
            or pause pods.
        preempts:
          type: array
          items:
            $ref: '#/components/schemas/Preempted'
          description: The workloads that would lose pods to it.
        preempted_without_node:
          type: integer
          description: Preempted pods that find no other of today's nodes.
        short:
          type: integer
          nullable: true
        refused:
          type: integer
          description: Pods that the API server would not create.
        refusal:
          type: string
        cause_code:
          type: string
          description: A stable word for the cause.
        cause:
          type: string
          description: What keeps its next pod off the nodes.
        fix:
          type: string
        shortfall:
          type: array
          items:
            $ref: '#/components/schemas/Cause'
        shortfall_kind:
          type: string
        shortfall_message:
          type: string
        unverified:
          type: array
          items:
            type: string
          description: What is not evaluated.
      required:
      - cause
      - cause_code
      - current_replicas
      - displaced
      - fix
      - hpa
      - kind
      - name
      - namespace
      - needed
      - new
      - pending
      - placed
      - placed_in_held_room
      - pod_after
      - pod_before
      - preempted_without_node
      - preempts
      - refusal
      - refused
      - removed
      - replaced
      - replicas
      - rollout
      - rollout_message
      - short
      - shortfall
      - shortfall_kind
      - shortfall_message
      - state
      - unverified
      - workload
    WhatIfZone:
      type: object
      properties:
        zone:
          type: string
        nodes:
          type: integer
        lost_nodes:
          type: integer
        cpu:
          allOf:
          - $ref: '#/components/schemas/RoomChange'
          description: Millicores.
        memory:
          allOf:
          - $ref: '#/components/schemas/RoomChange'
          description: Bytes.
      required:
      - cpu
      - lost_nodes
      - memory
      - nodes
      - zone
    WithoutNode:
      type: object
      properties:
        namespace:
          type: string
        kind:
          type: string
        name:
          type: string
        workload:
          type: string
        pods:
          type: integer
        cause_code:
          type: string
        cause:
          type: string
        fix:
          type: string
      required:
      - cause
      - cause_code
      - fix
      - kind
      - name
      - namespace
      - pods
      - workload
    Workload:
      type: object
      properties:
        cluster:
          type: string
        cluster_slug:
          type: string
        stale:
          type: boolean
          description: The row may be out of date.
        namespace:
          type: string
          maxLength: 253
        name:
          type: string
          maxLength: 253
        kind:
          type: string
          maxLength: 64
        api_group:
          type: string
          maxLength: 253
        workload:
          type: string
          description: 'Kind/name: other lists take it as `?workload=`.'
          maxLength: 320
        replicas:
          type: integer
          nullable: true
          format: int64
        ready_replicas:
          type: integer
          nullable: true
          format: int64
        pod_cpu:
          type: integer
          description: Millicores that one pod requests.
          format: int64
        pod_memory:
          type: integer
          description: Bytes that one pod requests.
          format: int64
        refused:
          type: array
          items:
            $ref: '#/components/schemas/Refused'
          description: Its pods that a quota or admission keeps from being created.
      required:
      - api_group
      - cluster
      - cluster_slug
      - kind
      - name
      - namespace
      - pod_cpu
      - pod_memory
      - ready_replicas
      - refused
      - replicas
      - stale
      - workload
    WorkloadRef:
      type: object
      properties:
        namespace:
          type: string
        kind:
          type: string
        name:
          type: string
        workload:
          type: string
      required:
      - kind
      - name
      - namespace
      - workload
    WrittenBuffer:
      type: object
      properties:
        cluster:
          type: string
        cluster_slug:
          type: string
        stale:
          type: boolean
          description: The row may be out of date.
        resource_version:
          type: string
          readOnly: true
          description: Changes with the spec and Headroom's annotations, and not with
            the status.
        preview:
          allOf:
          - $ref: '#/components/schemas/Preview'
          description: Only in a dry run.
        namespace:
          type: string
          maxLength: 253
        name:
          type: string
          maxLength: 253
        state:
          $ref: '#/components/schemas/BufferStateEnum'
        ready:
          type: boolean
        reason:
          type: string
        replicas:
          type: integer
          nullable: true
          format: int64
        ready_replicas:
          type: integer
          nullable: true
          format: int64
        limited_by_quota:
          type: boolean
        workload:
          type: string
          maxLength: 320
        source:
          type: string
        chunk:
          type: object
          additionalProperties:
            type: string
        sizing:
          type: object
          additionalProperties: {}
          nullable: true
        schedule:
          allOf:
          - $ref: '#/components/schemas/Schedule'
          nullable: true
          description: Null without the schedule annotation.
        target:
          allOf:
          - $ref: '#/components/schemas/Target'
          nullable: true
          description: Null without the target annotation.
        shortfall:
          type: array
          items:
            $ref: '#/components/schemas/Cause'
        shortfall_kind:
          type: string
          maxLength: 16
        shortfall_message:
          type: string
        cause_code:
          type: string
          description: A stable word for the cause.
          maxLength: 32
        cause:
          type: string
          description: Why it is short, limited or not ready, in plain words.
        fix:
          type: string
          description: What would end that.
        outlook:
          $ref: '#/components/schemas/Outlook'
        zones:
          type: array
          items:
            $ref: '#/components/schemas/Zone'
        unverified:
          type: array
          items:
            type: string
        depends_on_order:
          type: boolean
        placeholders:
          type: integer
          description: Placeholder pods that are running.
          format: int64
        on_loan:
          type: integer
          description: Spare pods whose room startup boosts have borrowed.
          format: int64
        controller:
          type: string
          description: Another controller that sizes it.
          maxLength: 128
        injector:
          type: string
          description: An autoscaler that injects it.
          maxLength: 128
        spec:
          type: object
          additionalProperties: {}
          description: As its owner wrote it, also while Headroom resizes it.
        conditions:
          type: array
          items:
            type: object
            additionalProperties: {}
        uid:
          type: string
          maxLength: 128
        labels:
          type: object
          additionalProperties:
            type: string
        annotations:
          type: object
          additionalProperties:
            type: string
        terminating:
          type: boolean
          description: It is deleted, and stays only because of a finalizer.
      required:
      - annotations
      - cause
      - cause_code
      - chunk
      - cluster
      - cluster_slug
      - conditions
      - controller
      - depends_on_order
      - fix
      - injector
      - labels
      - limited_by_quota
      - name
      - namespace
      - on_loan
      - outlook
      - placeholders
      - ready
      - ready_replicas
      - reason
      - replicas
      - resource_version
      - schedule
      - shortfall
      - shortfall_kind
      - shortfall_message
      - sizing
      - source
      - spec
      - stale
      - state
      - target
      - terminating
      - uid
      - unverified
      - workload
      - zones
    Zone:
      type: object
      properties:
        zone:
          type: string
        nodes:
          type: integer
        placed:
          type: integer
      required:
      - nodes
      - placed
      - zone
  securitySchemes:
    cookieAuth:
      type: apiKey
      in: cookie
      name: headroom_session_8000
    knoxApiToken:
      type: http
      scheme: bearer
