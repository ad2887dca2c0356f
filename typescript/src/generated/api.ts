// Generated from the Python package by `make typescript-types`. Do not edit.

export interface paths {
    "/v1/runs": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Start or join a run, or mark it exposed.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["runs"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/plans": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Declare a plan, or delegate a part of one.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["plans"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/tasks": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Declare a plan that was made from trusted input alone. It is vouched even in an exposed run.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["tasks"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/runs/conversation": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * What a planner may know of a run.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["runsConversation"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/guard/tasks": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Get a planner's prompt for a user's message, or start the task that the planner answered with.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["guardTasks"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/guard/instructions": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * What the acting model is told of the newest task.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["guardInstructions"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/guard/plans": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Convert and check the steps that name the program's functions. It declares nothing.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["guardPlans"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/guard/arguments": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Convert and check the arguments for one of the program's functions. It decides nothing.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["guardArguments"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/runs/holds": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * The holds of the caller's own run, in any state.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["runsHolds"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/runs/waits": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Wait until one of the caller's own holds is no longer pending, or the time is up.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["runsWaits"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/runs/tools": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * The tools in a model API's format: all that the session sees, or those that its plan names.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["runsTools"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/plan-tool": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * The definition of declare_plan, in a model API's format.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["planTool"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/checks": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Decide a call without running it or spending anything.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["checks"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/calls": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Decide a call, and run it on the gateway's connection to its server.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["calls"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/admissions": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Decide, spend and record a call that the program runs by itself.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["admissions"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/rounds": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Decide whether an admitted call may go on, before its server gets an answer to a question. Nothing is spent.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["rounds"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/attestations": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Get the attestation for the next round of an admitted call, whose server has asked for input.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["attestations"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/outcomes": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Say how an admitted call ended. A ticket is good once.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["outcomes"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/questions": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Screen what a program's own server asks during an admitted call, before a person or a model sees it.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["questions"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/subscriptions": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Subscribe to a resource on the gateway's connection to its server, until the request is closed.
         * @description It is decided as a check of the read. The first event is empty, and says that the subscription is open. An event
         *     with `error` ends it for good. If the stream ends without one, as at a shutdown, subscribe again. Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["subscriptions"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/subscriptions/checks": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Decide a subscription that the program makes at its own server, or check that it may go on.
         * @description Ask before each update is handed on, and once a minute. The reply has those of `updated` that the caller may hear
         *     of. A refusal ends the subscription. Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["subscriptionsChecks"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/elicitations/waits": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Wait until a legacy server says that a URL elicitation is complete, or the time is up.
         * @description Send the `capabilities` of the call that was asked, to the same gateway process. A server need not send the notice. Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["elicitationsWaits"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/pins": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Compute the pins of the definitions that a program's own servers list. Nothing is stored or accepted.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["pins"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/refusals": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Record a refusal that the program makes by itself. In observe mode, the reply says not to apply it.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["refusals"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/revocations": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Revoke a token and all that was delegated from it, or a whole run. An agent's key revokes only its own.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        post: operations["revocations"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/tools": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The tools, as this caller sees them.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        get: operations["tools"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/prompts": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The prompts, as this caller sees them.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        get: operations["prompts"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/resources": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The resources, as this caller sees them.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        get: operations["resources"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/templates": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The templates, as this caller sees them.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        get: operations["templates"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/servers": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The servers, as this caller sees them.
         * @description Needs a key with the role agent or admin, or an agent's access token.
         */
        get: operations["servers"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/holds": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The calls that wait for a person.
         * @description Needs a key with the role approver or admin, or an approver's access token.
         */
        get: operations["holds"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/answers": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * Approve or deny a held call, as the key or token, or as the person on whose behalf the key answers.
         * @description Needs a key with the role approver or admin, or an approver's access token.
         */
        post: operations["answers"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/approvals": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The standing approvals that are in force.
         * @description Needs a key with the role approver or admin, or an approver's access token.
         */
        get: operations["approvals"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/approvals/revocations": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        get?: never;
        put?: never;
        /**
         * End a standing approval.
         * @description Needs a key with the role approver or admin, or an approver's access token.
         */
        post: operations["approvalsRevocations"];
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/.well-known/jwks.json": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * The keys that verify tokens.
         * @description Needs no key.
         */
        get: operations["jwks"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
    "/v1/openapi.json": {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        /**
         * This description.
         * @description Needs no key.
         */
        get: operations["openapi"];
        put?: never;
        post?: never;
        delete?: never;
        options?: never;
        head?: never;
        patch?: never;
        trace?: never;
    };
}
export type webhooks = Record<string, never>;
export interface components {
    schemas: {
        /**
         * AdmissionReply
         * @description The call is decided, spent and recorded. Run it once, then send its outcome.
         */
        AdmissionReply: {
            ticket?: string;
            server?: string;
            own_name?: string;
            pin?: string;
            wants_result?: boolean;
            /** @description Give the agent nothing until the outcome's reply has come. */
            checks_result?: boolean;
            /** @description The kinds of value to mask in the result. */
            redact?: string[];
            /** @description If the arguments were converted to their schema's types: use these. */
            args?: {
                [key: string]: unknown;
            } | null;
            /** @description For a repeated idempotency key: use this, and run nothing. */
            first_result?: components["schemas"]["McpResult"] | null;
            /** @description Send it as the call's `_meta['onplan/attestation']`. */
            attestation?: string | null;
        };
        /** AgentStatus */
        AgentStatus: {
            /** @enum {unknown} */
            state: "asking" | "cancelled" | "lost" | "stopped" | "waiting";
            sentence: string;
        };
        /** AnswerRequest */
        AnswerRequest: {
            hold: string;
            /** @enum {unknown} */
            answer: "approve" | "deny";
            plan?: boolean;
            tool?: boolean;
            /** @description Also save the standing approval that the hold's `always` describes. */
            always?: boolean;
            reason?: string | null;
            /** @description The person who answers. It counts as theirs if the key acts on behalf. */
            by?: string | null;
            /** @description That person's groups, within the key's. */
            groups?: string[];
            /** @description The hold must be this tenant's. */
            tenant?: string | null;
        };
        /** AnthropicTool */
        AnthropicTool: {
            name: string;
            description: string;
            /** @description A JSON Schema. */
            input_schema: {
                [key: string]: unknown;
            };
            strict?: boolean;
        };
        /**
         * Approval
         * @description A standing approval.
         */
        Approval: {
            id: string;
            tool: string;
            /** @description What it allows, in words. */
            covers: string;
            agent: string;
            user: string | null;
            tenant: string | null;
            project: string | null;
            folder: string | null;
            hold: string;
            by: string;
            /** @description The key that answered on that person's behalf. */
            through: string | null;
            /** @description ISO 8601, in UTC. */
            granted: string;
            last_used: string | null;
            /** @description Why it lets no call run, though it is in force. */
            idle?: string | null;
        };
        /** ApprovalRevocation */
        ApprovalRevocation: {
            /** @description A standing approval's id. */
            id: string;
        };
        /** Approver */
        Approver: {
            name: string;
            groups: string[];
            /** @description The answer came from the host's own prompt. */
            in_host: boolean;
            /** @description The key that answered on this person's behalf. */
            through: string | null;
        };
        /** AttestationReply */
        AttestationReply: {
            attestation: string;
        };
        /** AttestationRequest */
        AttestationRequest: {
            /** @description The ticket of the call's admission. */
            ticket: string;
            /** @description The attestation of the round that ended in `input_required`. */
            previous: string;
        };
        /** CallReply */
        CallReply: {
            /** @description The MCP result. With needs_input, repeat the call with answers. */
            result: components["schemas"]["McpResult"];
            server: string | null;
            needs_input?: boolean;
        };
        /** CallRequest */
        CallRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            /**
             * @description Default: "tool".
             * @enum {unknown}
             */
            kind?: "prompt" | "resource" | "tool";
            /** @description server__tool, or a resource's URI. */
            name: string;
            /** @description An object, or its JSON text. */
            args?: {
                [key: string]: unknown;
            } | string | null;
            /** @description Why the arguments could not be sent as JSON. */
            args_problem?: string | null;
            /** @description For a resource, where its URI does not tell. */
            server?: string | null;
            /** @description Seconds to wait on a hold. */
            wait?: number;
            /** @description Also taken from the Idempotency-Key header. */
            idempotency_key?: string | null;
            /** @description From an input_required result. */
            request_state?: string | null;
            /** @description The MCP result for each key of its inputRequests. */
            input_responses?: {
                [key: string]: unknown;
            } | null;
            /** @description For an admission: a function of the program runs it, not a server. */
            via?: boolean;
            /** @description For an admission: the digest of the program's copy of the definition. */
            pin?: string | null;
        };
        /**
         * Capabilities
         * @description MCP client capabilities: what a server may ask.
         */
        Capabilities: {
            sampling?: {
                [key: string]: unknown;
            };
            elicitation?: {
                [key: string]: unknown;
            };
            roots?: {
                [key: string]: unknown;
            };
        } & {
            [key: string]: unknown;
        };
        /** Completion */
        Completion: {
            complete: boolean;
        };
        /** CompletionRequest */
        CompletionRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            server: string;
            /** @description The `elicitationId` of a URL elicitation. */
            elicitation_id: string;
            /** @description Seconds to wait for the server's notice. */
            timeout: number;
        };
        /**
         * Conversation
         * @description All that a planner may be shown beside the user's own messages.
         */
        Conversation: {
            /** @description False if the run started exposed, or the message at hand is. */
            trusts_user: boolean;
            may_start_task: boolean;
            /** @description The last plans of a planner or the program, oldest first. */
            tasks: components["schemas"]["EarlierTask"][];
            /** @description The accepted MCP definitions. */
            tools: components["schemas"]["Tool"][];
        };
        /**
         * Decision
         * @description What onplan decided about one call. It is true when the call may run.
         */
        Decision: {
            /** @enum {unknown} */
            action: "allow" | "block" | "hold";
            /** @enum {unknown} */
            reason: "approved" | "denied" | "invalid_arguments" | "invalid_token" | "not_in_plan" | "planned" | "policy" | "policy_error" | "rate_limited" | "read" | "sensitive_data" | "token_expired" | "token_revoked" | "too_many_holds" | "tool_changed" | "unbound_target" | "unknown_tool" | "unverified_value" | "unvouched_plan" | "uses_spent";
            message: string;
            rule?: string | null;
            hold_id?: string | null;
            /** @description Default: true. */
            enforced?: boolean;
        };
        /** EarlierTask */
        EarlierTask: {
            goal: string | null;
            steps: components["schemas"]["Step"][];
            /** @description How often each step has run, where that is counted. */
            used: number[];
            /** @description The key that the task was started with. */
            message: string | null;
        };
        /** Failure */
        Failure: {
            /** @description The name of the SDK's error class. */
            type: string;
            message: string;
            decision?: components["schemas"]["Decision"] | null;
            server?: string;
            /**
             * @description Default: "unavailable".
             * @enum {unknown}
             */
            kind?: "disconnected" | "http_error" | "input_failed" | "invalid_output" | "malformed_reply" | "overloaded" | "rpc_error" | "timeout" | "too_large" | "tool_changed" | "unavailable" | "unsupported" | "withheld";
            sent?: boolean;
            code?: number | null;
            data?: unknown;
        };
        /** FailureReply */
        FailureReply: {
            error: components["schemas"]["Failure"];
        };
        /** Function */
        Function: {
            name: string;
            description: string;
            /** @description A JSON Schema. */
            parameters: {
                [key: string]: unknown;
            };
            strict?: boolean;
        };
        /**
         * FunctionDefinition
         * @description One of the program's functions, in MCP's form and under the name that a model sees.
         */
        FunctionDefinition: {
            name: string;
            description?: string;
            inputSchema: {
                [key: string]: unknown;
            };
            outputSchema?: {
                [key: string]: unknown;
            } | null;
        };
        /** GeminiTool */
        GeminiTool: {
            name: string;
            description: string;
            /** @description A JSON Schema. */
            parametersJsonSchema: {
                [key: string]: unknown;
            };
        };
        /**
         * Given
         * @description It is false if there is nothing to store.
         */
        Given: {
            labels?: {
                [key: string]: string | null;
            };
            credentials?: string[];
            has_more?: boolean;
        };
        /** GuardArguments */
        GuardArguments: {
            /** @description The arguments, converted to the types of the function's schema. */
            args: {
                [key: string]: unknown;
            };
            /** @description Why the schema refuses them, in words for the model. */
            problem: string | null;
        };
        /** GuardArgumentsRequest */
        GuardArgumentsRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            functions?: components["schemas"]["FunctionDefinition"][];
            /** @description The functions' entry under local_tools. Default: "local". */
            group?: string;
            /** @description The function's name, without its group. */
            name: string;
            /** @description An object, or its JSON text. */
            args?: {
                [key: string]: unknown;
            } | string | null;
        };
        /** GuardInstructions */
        GuardInstructions: {
            /** @description The newest task, in words for the acting model. Empty if there is none. */
            text: string;
            /** @description The newest message got no plan, so its writes are to wait for a person. */
            unplanned: boolean;
        };
        /**
         * GuardPlan
         * @description What to send to /v1/plans.
         */
        GuardPlan: {
            /** @description A program's list of steps and of any model API's tool calls, or a model's plan, or either as JSON text. */
            steps: (components["schemas"]["WrittenStep"] | {
                [key: string]: unknown;
            })[] | components["schemas"]["ModelPlan"] | string;
            goal: string | null;
        };
        /** GuardPlanRequest */
        GuardPlanRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            functions?: components["schemas"]["FunctionDefinition"][];
            /** @description The functions' entry under local_tools. Default: "local". */
            group?: string;
            /** @description A program's list of steps and of any model API's tool calls, or a model's plan, or either as JSON text. */
            steps: (components["schemas"]["WrittenStep"] | {
                [key: string]: unknown;
            })[] | components["schemas"]["ModelPlan"] | string;
            /** @description The task, in words. */
            goal?: string | null;
        };
        /** GuardRequest */
        GuardRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            functions?: components["schemas"]["FunctionDefinition"][];
            /** @description The functions' entry under local_tools. Default: "local". */
            group?: string;
        };
        /**
         * Hold
         * @description A call, or an amendment of a plan, that was held for a person.
         */
        Hold: {
            id: string;
            /** @enum {unknown} */
            state: "approved" | "asked" | "denied" | "expired" | "pending" | "used";
            /** @description ISO 8601, in UTC. */
            opened: string;
            /** @description ISO 8601, in UTC. */
            expires: string;
            kind: ("prompt" | "resource" | "sampling" | "tool") | "plan";
            tool: string;
            args: {
                [key: string]: unknown;
            };
            /** @description The places in `args`, `steps` or `goal` where a secret is masked. */
            redacted: string[];
            folder: string | null;
            agent: string;
            user: string | null;
            tenant: string | null;
            /** @description The agents that handed this work to `agent`. */
            delegators: string[];
            run: string;
            plan: string | null;
            goal?: string | null;
            steps?: components["schemas"]["Step"][];
            /** @description The targets that each step leaves open, by its number. */
            free?: {
                [key: string]: string[];
            };
            /** @description An answer with `plan` can approve the whole plan. */
            offers_plan: boolean;
            always: components["schemas"]["StandingOffer"];
            /** @enum {unknown} */
            reason: "approved" | "denied" | "invalid_arguments" | "invalid_token" | "not_in_plan" | "planned" | "policy" | "policy_error" | "rate_limited" | "read" | "sensitive_data" | "token_expired" | "token_revoked" | "too_many_holds" | "tool_changed" | "unbound_target" | "unknown_tool" | "unverified_value" | "unvouched_plan" | "uses_spent";
            rule: string | null;
            message: string;
            requirements: components["schemas"]["Requirement"][];
            /** @description Who has approved it so far. */
            approvers: components["schemas"]["Approver"][];
            denied_by: string | null;
            /** @description The key that denied it on that person's behalf. */
            denied_through: string | null;
            /** @description What the person who denied it wrote for the agent. */
            note: string | null;
            /** @description The hold that took its place when another plan was declared. */
            replaced_by: string | null;
        };
        /** HoldState */
        HoldState: {
            /** @enum {unknown} */
            state: "approved" | "asked" | "denied" | "expired" | "pending" | "used";
        };
        /** HoldSummary */
        HoldSummary: {
            /** @description What the call would do, in words. */
            action: string;
            /** @description Why it is held, in words. */
            unusual: string;
        };
        /**
         * Identity
         * @description Who the program says it is. Each part that is given must be what its API key or access token says. A key that acts on behalf of others may state any `tenant` and `groups`, within its own if it has any.
         */
        Identity: {
            agent?: string | null;
            tenant?: string | null;
            groups?: string[] | null;
            scopes?: string[] | null;
        };
        /**
         * InputRequest
         * @description A server's question. Its answer is the MCP result of `method`.
         */
        InputRequest: {
            /** @enum {unknown} */
            method: "elicitation/create" | "roots/list" | "sampling/createMessage";
            params?: {
                [key: string]: unknown;
            };
        } & {
            [key: string]: unknown;
        };
        /**
         * Intent
         * @description Proves one step of a plan, and reveals no other.
         */
        Intent: {
            token: string;
            /** @description The leaf: the step with its salt, as JSON text. */
            step: string;
            index: number;
            /** @description The hashes of an RFC 9162 inclusion proof, in hex. */
            proof: string[];
        };
        /** JoinRequest */
        JoinRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            /** @description The user's next message holds outside content: do not plan on it. */
            message_exposed?: boolean;
        };
        /** Jwk */
        Jwk: {
            /** @enum {unknown} */
            kty: "OKP";
            /** @enum {unknown} */
            crv: "Ed25519";
            /** @enum {unknown} */
            alg: "EdDSA";
            /** @enum {unknown} */
            use: "sig";
            kid: string;
            x: string;
        };
        /**
         * Jwks
         * @description The public keys that verify tokens and attestations.
         */
        Jwks: {
            keys: components["schemas"]["Jwk"][];
        };
        /**
         * McpResult
         * @description The result of a tool, a resource or a prompt, or a request for input.
         */
        McpResult: {
            /** @description A tool's MCP content blocks. */
            content?: {
                [key: string]: unknown;
            }[] | null;
            structuredContent?: unknown;
            isError?: boolean | null;
            /** @description A resource's contents. */
            contents?: {
                [key: string]: unknown;
            }[];
            /** @description A prompt's messages. */
            messages?: {
                [key: string]: unknown;
            }[];
            /** @description Answer each under its key in `input_responses`. */
            inputRequests?: {
                [key: string]: components["schemas"]["InputRequest"];
            };
            /** @description Send it back as `request_state`. */
            requestState?: string;
        } & {
            [key: string]: unknown;
        };
        /**
         * Mentioned
         * @description Short digests of the addresses, URLs, paths and ids in a text. They tell a person where a target came from.
         */
        Mentioned: {
            digests?: string[];
            gap?: ("too_large" | "unseen") | null;
        };
        /** Message */
        Message: {
            /** @enum {unknown} */
            role: "system" | "user";
            content: string;
        };
        /**
         * ModelPlan
         * @description A model's arguments of declare_plan.
         */
        ModelPlan: {
            goal?: string | null;
            steps: components["schemas"]["WrittenStep"][];
        };
        /** OpenaiResponsesTool */
        OpenaiResponsesTool: {
            name: string;
            description: string;
            /** @description A JSON Schema. */
            parameters: {
                [key: string]: unknown;
            };
            strict?: boolean;
            /** @enum {unknown} */
            type: "function";
        };
        /** OpenaiTool */
        OpenaiTool: {
            /** @enum {unknown} */
            type: "function";
            function: components["schemas"]["Function"];
        };
        /**
         * Origin
         * @description Where the run first met one of the call's targets.
         */
        Origin: {
            argument: string;
            value: string;
            /** @enum {unknown} */
            source: "nowhere" | "plan" | "result" | "unknown" | "user";
            sentence: string;
            /** @description The audit record of the call whose result had it. */
            record: number | string | null;
        };
        /** Origins */
        Origins: {
            targets: components["schemas"]["Origin"][];
            /** @description How many further targets were not looked up. */
            more: number;
        };
        /**
         * OutcomeReply
         * @description It is empty unless the gateway has changed the result or error. The agent then gets this in its place.
         */
        OutcomeReply: {
            result?: components["schemas"]["McpResult"] | null;
            error?: components["schemas"]["Failure"] | null;
            error_text?: string | null;
            withheld?: boolean;
        };
        /** OutcomeRequest */
        OutcomeRequest: {
            ticket: string;
            /** @enum {unknown} */
            status: "error" | "not_sent" | "ok" | "unknown";
            /** @description Who gave the `result`, `error` or `error_text`, if it is sent as it came. The gateway then does all that an SDK would. With none of the three, it could not be sent, and is withheld. */
            raw?: ("function" | "server") | null;
            /** @description With `raw`: as in the admission. */
            capabilities?: components["schemas"]["Capabilities"] | null;
            seconds?: number;
            result_bytes?: number | null;
            error_class?: string | null;
            /** @description The MCP result, if the admission asked for it. */
            result?: {
                [key: string]: unknown;
            } | null;
            error?: components["schemas"]["Failure"] | null;
            /** @description From the SDK. Left out, `result` is searched instead. */
            mentioned?: components["schemas"]["Mentioned"] | null;
            /** @description What a function raised, if the admission asked for the result. */
            error_text?: string | null;
            /** @description From the SDK: what its detectors found. `result` is searched too. */
            given?: components["schemas"]["Given"];
            /** @description From the SDK: it has masked values in the result. */
            masked?: boolean;
            /** @description What the server's sandbox has reported since its last call. */
            sandbox?: components["schemas"]["SandboxEvent"][];
        };
        /** PinsReply */
        PinsReply: {
            /** @description The digest of each definition, in the same order. */
            pins: string[];
        };
        /** PinsRequest */
        PinsRequest: {
            /** @description Tools or prompts, as a server listed them. */
            definitions: {
                [key: string]: unknown;
            }[];
        };
        /**
         * PlanReply
         * @description Enough to verify the plan, and to judge a call's arguments without asking again.
         */
        PlanReply: {
            token: string;
            leaves: string[];
            /** @description The real name of each planned tool, by the name that models see. */
            aliases: {
                [key: string]: string;
            };
            enforce: boolean;
            /** @description The input schema of each planned tool, by its real name. */
            schemas?: {
                [key: string]: {
                    [key: string]: unknown;
                };
            };
            /** @description What to tell the model that wrote the plan. */
            message?: string;
            /** @description The pending question, if the plan is an amendment. */
            hold_id?: string | null;
        };
        /** PlanRequest */
        PlanRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            /** @description A program's list of steps and of any model API's tool calls, or a model's plan, or either as JSON text. */
            steps: (components["schemas"]["WrittenStep"] | {
                [key: string]: unknown;
            })[] | components["schemas"]["ModelPlan"] | string;
            /** @description The task, in words. */
            goal?: string | null;
            /** @description The sub-agent that the token is for. */
            delegate_to?: string | null;
        };
        /** PlanToolRequest */
        PlanToolRequest: {
            /**
             * @description The model API that the definition is for. Default: "mcp".
             * @enum {unknown}
             */
            format?: "anthropic" | "gemini" | "mcp" | "openai" | "openai-responses" | "portable";
            /** @description A simpler schema, for an API's strict mode. */
            strict?: boolean;
        };
        /** PlannerPrompt */
        PlannerPrompt: {
            /** @description One system message and the user's. */
            messages: components["schemas"]["Message"][];
            /** @description The definitions that the messages quote. */
            tools: components["schemas"]["Tool"][];
            /** @description The one tool to offer the planner. */
            plan_tool: components["schemas"]["Function"];
        };
        /** PlannerReply */
        PlannerReply: {
            /** @description What to ask the planner. Null once the message is dealt with. */
            ask?: components["schemas"]["PlannerPrompt"] | null;
            /** @description The task, if the session may start one. */
            plan?: components["schemas"]["PlanReply"] | null;
            /** @description What to show the acting model. */
            text?: string;
            /** @description Why nothing was vouched for. */
            problem?: string | null;
        };
        /**
         * PlannerRequest
         * @description Send it without `answer` first. Then repeat it with each answer of the planner, until the reply has a task.
         */
        PlannerRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            functions?: components["schemas"]["FunctionDefinition"][];
            /** @description The functions' entry under local_tools. Default: "local". */
            group?: string;
            /** @description The user's newest message. It is not stored. */
            text: string;
            /** @description The user's earlier messages, oldest first. */
            earlier?: string[];
            /** @description Take from `earlier` only what a task of this run was started for. Default: true. */
            only_known?: boolean;
            /** @description False if the message holds outside content. Default: true. */
            trusts_user?: boolean;
            /** @description The planner's arguments of declare_plan, as JSON text. */
            answer?: string | null;
            /** @description In place of an answer: why the planner gave none. */
            failure?: string | null;
            /** @description How many answers were refused before this one. */
            attempts?: number;
        };
        /**
         * PrivateReady
         * @description The line that `onplan private` answers with. If it cannot start, the line is a FailureReply.
         */
        PrivateReady: {
            url: string;
            /** @description The bearer token of every request. */
            key: string;
            version: string;
        };
        /**
         * PrivateStart
         * @description The line that a program writes to the stdin of `onplan private`.
         */
        PrivateStart: {
            /** @description A file's path, or the config. Left out, the default file. */
            config?: string | {
                [key: string]: unknown;
            } | null;
            user?: string | null;
            /** @description The client's own. Each session may state another. */
            identity?: components["schemas"]["Identity"] | null;
            capabilities?: components["schemas"]["Capabilities"];
            /** @description URIs, for a server that asks while no call is running. */
            roots?: string[] | null;
        };
        /**
         * Prompt
         * @description An MCP prompt, under the name that models see.
         */
        Prompt: {
            name: string;
            title?: string;
            description?: string;
            arguments?: components["schemas"]["PromptArgument"][];
        } & {
            [key: string]: unknown;
        };
        /** PromptArgument */
        PromptArgument: {
            name: string;
            description?: string;
            required?: boolean;
        } & {
            [key: string]: unknown;
        };
        /** QuestionReply */
        QuestionReply: {
            /** @description What a person or a model may be asked. */
            params?: {
                [key: string]: unknown;
            } | null;
            /** @description Or else why nobody may be asked, for the server. */
            refusal?: string | null;
        };
        /** QuestionRequest */
        QuestionRequest: {
            /** @description The call's. If it cannot be told which call has asked, send it for each. */
            ticket: string;
            /** @enum {unknown} */
            method: "elicitation/create" | "sampling/createMessage";
            /** @description As the server sent them. */
            params: {
                [key: string]: unknown;
            };
            /** @description MCP client capabilities: what a server may ask. */
            capabilities?: {
                [key: string]: unknown;
            } | null;
        };
        /** RefusalRequest */
        RefusalRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            tool: string;
            /** @description An object, or its JSON text. */
            args?: {
                [key: string]: unknown;
            } | string | null;
            /** @enum {unknown} */
            reason: "denied" | "invalid_arguments" | "not_in_plan";
            /** @description What the model is told. */
            message: string;
        };
        /**
         * Requirement
         * @description Who must approve a hold: a rule's `approvers`, `quorum`, `self_approval` and `on_behalf`.
         */
        Requirement: {
            groups?: string[];
            /** @description Default: 1. */
            quorum?: number;
            /** @description Default: true. */
            self_approval?: boolean;
            /** @description Default: true. */
            on_behalf?: boolean;
        };
        /**
         * Resource
         * @description An MCP resource, with its server's name.
         */
        Resource: {
            server: string;
            uri: string;
            name?: string;
            description?: string;
            mimeType?: string;
        } & {
            [key: string]: unknown;
        };
        /**
         * ResourceTemplate
         * @description An MCP resource template, with its server's name.
         */
        ResourceTemplate: {
            server: string;
            uriTemplate: string;
            name?: string;
            description?: string;
            mimeType?: string;
        } & {
            [key: string]: unknown;
        };
        /** ResourceUpdates */
        ResourceUpdates: {
            /** @description The URIs that have changed: the subscribed one, or those of its parts. */
            updated: string[];
        };
        /** RevocationRequest */
        RevocationRequest: {
            /** @description A token, its id, or a run's id. */
            token: string;
            /** @description For a key that acts on behalf of others: it must be this user's. */
            user?: string | null;
            identity?: components["schemas"]["Identity"] | null;
        };
        /**
         * RoundRequest
         * @description The request of a call's admission again, with the ticket that it got.
         */
        RoundRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            /**
             * @description Default: "tool".
             * @enum {unknown}
             */
            kind?: "prompt" | "resource" | "tool";
            /** @description server__tool, or a resource's URI. */
            name: string;
            /** @description An object, or its JSON text. */
            args?: {
                [key: string]: unknown;
            } | string | null;
            /** @description Why the arguments could not be sent as JSON. */
            args_problem?: string | null;
            /** @description For a resource, where its URI does not tell. */
            server?: string | null;
            /** @description Seconds to wait on a hold. */
            wait?: number;
            /** @description Also taken from the Idempotency-Key header. */
            idempotency_key?: string | null;
            /** @description From an input_required result. */
            request_state?: string | null;
            /** @description The MCP result for each key of its inputRequests. */
            input_responses?: {
                [key: string]: unknown;
            } | null;
            /** @description For an admission: a function of the program runs it, not a server. */
            via?: boolean;
            /** @description For an admission: the digest of the program's copy of the definition. */
            pin?: string | null;
            ticket: string;
        };
        /** RunReply */
        RunReply: {
            run: string;
            plan: components["schemas"]["PlanReply"] | null;
            /** @description False in observe mode. Default: true. */
            enforce?: boolean;
        };
        /** SandboxEvent */
        SandboxEvent: {
            /** @enum {unknown} */
            event: "sandbox_file_changed" | "sandbox_refused";
            detail: string;
        };
        /**
         * Server
         * @description The state of one server, and how much of it the caller is offered.
         */
        Server: {
            id: string;
            /** @enum {unknown} */
            state: "closed" | "connecting" | "down" | "ready";
            error: string | null;
            transport: string;
            protocol_version: string | null;
            server_info: {
                [key: string]: unknown;
            };
            capabilities: {
                [key: string]: unknown;
            };
            instructions: string | null;
            /** @enum {unknown} */
            trust: "annotations" | "content" | "none";
            tools: number;
            prompts: number;
            resources: number;
            withheld: components["schemas"]["Withheld"][];
            /** @description The parts of schemas that onplan leaves to the server. */
            unchecked: components["schemas"]["Unchecked"][];
            /** @description Its last lines, for an admin with no tenant. */
            stderr: string[];
            log_file: string | null;
        };
        /** SessionRequest */
        SessionRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
        };
        /**
         * SessionState
         * @description A session. Every request carries all of it, so that any replica can serve it.
         */
        SessionState: {
            /** @description Started if it is new. May be left out beside a token or an intent. */
            run?: string | null;
            /** @description The token to act under. Left out, the run's current plan. */
            token?: string | null;
            /** @description An onplan/intent object, whose token and proof are verified. */
            intent?: components["schemas"]["Intent"] | null;
            /** @description Any user where the API key names none, and otherwise that user. */
            user?: string | null;
            identity?: components["schemas"]["Identity"] | null;
            /**
             * @description Default: "block".
             * @enum {unknown}
             */
            unplanned?: "ask" | "block";
            exposed?: boolean;
            /** @description Default: 3600. */
            ttl?: number;
            /** @description Open no hold for a call whose `from` names a step that has not run. */
            sources_first?: boolean;
        };
        /**
         * StandingOffer
         * @description What an answer with `always` would save.
         */
        StandingOffer: {
            covers: string[];
            why_not: string | null;
            /** @description The ids of the standing approvals that cover the call already. */
            saved: string[];
        };
        /**
         * Step
         * @description A step as it was signed.
         */
        Step: {
            id?: string;
            tool: string;
            /** @description A value or a constraint for each argument. */
            args: {
                [key: string]: unknown;
            } | "any";
            uses: number | "unlimited";
        };
        /**
         * StepOutlook
         * @description What will hold or block a step's calls. It is empty if the step's tool is not known.
         */
        StepOutlook: {
            /** @enum {unknown} */
            risk?: "destructive" | "read" | "write";
            stops?: components["schemas"]["Stop"][];
        };
        /**
         * Stop
         * @description A rule or a protected file that holds or blocks calls of a step.
         */
        Stop: {
            /** @enum {unknown} */
            effect: "block" | "hold";
            certain: boolean;
            rule?: string | null;
            rate?: boolean;
            reaches?: string | null;
            after?: string[];
        };
        /** SubscriptionCheck */
        SubscriptionCheck: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            uri: string;
            /** @description The resource's server, where its URI does not tell. */
            server?: string | null;
            /** @description Left out to subscribe. Later, with `server`: the URIs that the server has announced, or none. */
            updated?: string[] | null;
        };
        /** SubscriptionReply */
        SubscriptionReply: {
            /** @description The URIs that have changed: the subscribed one, or those of its parts. */
            updated: string[];
            server: string;
            /** @description The kinds of value to mask in the URIs. */
            redact: string[];
        };
        /** SubscriptionRequest */
        SubscriptionRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            uri: string;
            /** @description The resource's server, where its URI does not tell. */
            server?: string | null;
        };
        /** Task */
        Task: {
            goal: string;
            label: string;
        };
        /** TaskRequest */
        TaskRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            /** @description A program's list of steps and of any model API's tool calls, or a model's plan, or either as JSON text. */
            steps: (components["schemas"]["WrittenStep"] | {
                [key: string]: unknown;
            })[] | components["schemas"]["ModelPlan"] | string;
            /** @description The task, in words. */
            goal?: string | null;
            /** @description A key for the user's message, such as its digest. */
            message?: string | null;
            /** @description From the SDK: what the user's messages name. */
            mentioned?: components["schemas"]["Mentioned"] | null;
        };
        /**
         * Tool
         * @description An MCP tool, under the name that models see.
         */
        Tool: {
            name: string;
            title?: string;
            description?: string;
            /** @description A JSON Schema. */
            inputSchema: {
                [key: string]: unknown;
            };
            /** @description A JSON Schema. */
            outputSchema?: {
                [key: string]: unknown;
            };
            annotations?: {
                [key: string]: unknown;
            };
        } & {
            [key: string]: unknown;
        };
        /** ToolsReply */
        ToolsReply: {
            /** @description The definitions, as the format's API takes them. */
            tools: (components["schemas"]["Tool"] | components["schemas"]["OpenaiTool"] | components["schemas"]["OpenaiResponsesTool"] | components["schemas"]["AnthropicTool"] | components["schemas"]["GeminiTool"])[];
            /** @description Which tools are left out, and why. They are for the program's log. */
            warnings: string[];
        };
        /** ToolsRequest */
        ToolsRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            /**
             * @description The model API that the definitions are for. Default: "mcp".
             * @enum {unknown}
             */
            format?: "anthropic" | "gemini" | "mcp" | "openai" | "openai-responses" | "portable";
            /** @description Only the tools that the session's current plan names. */
            planned?: boolean;
        };
        /** Unchecked */
        Unchecked: {
            id: string;
            where: string[];
        };
        /** WaitRequest */
        WaitRequest: {
            session: components["schemas"]["SessionState"];
            capabilities?: components["schemas"]["Capabilities"] | null;
            hold: string;
            /** @description Seconds to wait for an answer. */
            timeout: number;
        };
        /**
         * WaitingHold
         * @description A hold as a person who may answer it gets it. It has values that the agent must not learn.
         */
        WaitingHold: {
            id: string;
            /** @enum {unknown} */
            state: "approved" | "asked" | "denied" | "expired" | "pending" | "used";
            /** @description ISO 8601, in UTC. */
            opened: string;
            /** @description ISO 8601, in UTC. */
            expires: string;
            kind: ("prompt" | "resource" | "sampling" | "tool") | "plan";
            tool: string;
            args: {
                [key: string]: unknown;
            };
            /** @description The places in `args`, `steps` or `goal` where a secret is masked. */
            redacted: string[];
            folder: string | null;
            agent: string;
            user: string | null;
            tenant: string | null;
            /** @description The agents that handed this work to `agent`. */
            delegators: string[];
            run: string;
            plan: string | null;
            goal?: string | null;
            steps?: components["schemas"]["Step"][];
            /** @description The targets that each step leaves open, by its number. */
            free?: {
                [key: string]: string[];
            };
            /** @description An answer with `plan` can approve the whole plan. */
            offers_plan: boolean;
            always: components["schemas"]["StandingOffer"];
            /** @enum {unknown} */
            reason: "approved" | "denied" | "invalid_arguments" | "invalid_token" | "not_in_plan" | "planned" | "policy" | "policy_error" | "rate_limited" | "read" | "sensitive_data" | "token_expired" | "token_revoked" | "too_many_holds" | "tool_changed" | "unbound_target" | "unknown_tool" | "unverified_value" | "unvouched_plan" | "uses_spent";
            rule: string | null;
            message: string;
            requirements: components["schemas"]["Requirement"][];
            /** @description Who has approved it so far. */
            approvers: components["schemas"]["Approver"][];
            denied_by: string | null;
            /** @description The key that denied it on that person's behalf. */
            denied_through: string | null;
            /** @description What the person who denied it wrote for the agent. */
            note: string | null;
            /** @description The hold that took its place when another plan was declared. */
            replaced_by: string | null;
            summary: components["schemas"]["HoldSummary"];
            task: components["schemas"]["Task"] | null;
            origins: components["schemas"]["Origins"];
            outlook?: components["schemas"]["StepOutlook"][];
            remark: string | null;
            agent_status: components["schemas"]["AgentStatus"] | null;
        };
        /** Withheld */
        Withheld: {
            id: string;
            why: string;
        };
        /**
         * WrittenStep
         * @description A step as it is declared.
         */
        WrittenStep: {
            /** @description For a later step's `from`. */
            id?: string;
            tool: string;
            /** @description A value or a constraint for each argument. */
            args?: {
                [key: string]: unknown;
            } | "any";
            /** @description Left out: unlimited for a read, and otherwise 1. */
            uses?: number | "unlimited" | null;
        };
    };
    responses: {
        /** @description The request is wrong, or names a hold or ticket that cannot be used. */
        BadRequest: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["FailureReply"];
            };
        };
        /** @description There is no valid key or access token. */
        Unauthorized: {
            headers: {
                /** @description The challenge of RFC 6750. */
                "WWW-Authenticate"?: string;
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["FailureReply"];
            };
        };
        /** @description With `decision`, a block. Without, the wrong role, scopes, Host or Origin. */
        Forbidden: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["FailureReply"];
            };
        };
        /** @description The body came too slowly. */
        TooSlow: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["FailureReply"];
            };
        };
        /** @description It is held for a person. `decision.hold_id` names the hold. */
        Held: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["FailureReply"];
            };
        };
        /** @description The body is larger than 35,651,584 bytes. */
        TooLarge: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["FailureReply"];
            };
        };
        /** @description The Content-Type is not application/json. */
        NotJson: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["FailureReply"];
            };
        };
        /** @description The plan is refused. The message is for whoever wrote it. */
        InvalidPlan: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["FailureReply"];
            };
        };
        /** @description The caller is past a quota, and nothing was run. */
        TooManyRequests: {
            headers: {
                /** @description The seconds to wait. */
                "Retry-After"?: string;
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["FailureReply"];
            };
        };
        /** @description onplan failed. Its log has the cause. */
        InternalError: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["FailureReply"];
            };
        };
        /** @description A server failed, or its result is withheld. `sent` says whether the call may have run. */
        ServerFailed: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["FailureReply"];
            };
        };
        /** @description The database or the token issuer is away, or onplan is shutting down. */
        Unavailable: {
            headers: {
                [name: string]: unknown;
            };
            content: {
                "application/json": components["schemas"]["FailureReply"];
            };
        };
    };
    parameters: never;
    requestBodies: never;
    headers: never;
    pathItems: never;
}
export type $defs = Record<string, never>;
export interface operations {
    runs: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["JoinRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["RunReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    plans: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["PlanRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["PlanReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            422: components["responses"]["InvalidPlan"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    tasks: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["TaskRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["PlanReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            422: components["responses"]["InvalidPlan"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    runsConversation: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SessionRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Conversation"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    guardTasks: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["PlannerRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["PlannerReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            422: components["responses"]["InvalidPlan"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    guardInstructions: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["GuardRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["GuardInstructions"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    guardPlans: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["GuardPlanRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["GuardPlan"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            422: components["responses"]["InvalidPlan"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    guardArguments: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["GuardArgumentsRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["GuardArguments"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    runsHolds: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SessionRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Hold"][];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    runsWaits: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["WaitRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["HoldState"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    runsTools: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["ToolsRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ToolsReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    planTool: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["PlanToolRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Tool"] | components["schemas"]["OpenaiTool"] | components["schemas"]["OpenaiResponsesTool"] | components["schemas"]["AnthropicTool"] | components["schemas"]["GeminiTool"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    checks: {
        parameters: {
            query?: never;
            header?: {
                /** @description As `idempotency_key`. */
                "Idempotency-Key"?: string;
            };
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["CallRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Decision"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    calls: {
        parameters: {
            query?: never;
            header?: {
                /** @description As `idempotency_key`. */
                "Idempotency-Key"?: string;
            };
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["CallRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["CallReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            409: components["responses"]["Held"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    admissions: {
        parameters: {
            query?: never;
            header?: {
                /** @description As `idempotency_key`. */
                "Idempotency-Key"?: string;
            };
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["CallRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["AdmissionReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            409: components["responses"]["Held"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    rounds: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RoundRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Decision"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            409: components["responses"]["Held"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    attestations: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["AttestationRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["AttestationReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    outcomes: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["OutcomeRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["OutcomeReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    questions: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["QuestionRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["QuestionReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    subscriptions: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SubscriptionRequest"];
            };
        };
        responses: {
            /** @description Server-sent events, each with one such `data`. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "text/event-stream": components["schemas"]["ResourceUpdates"] | components["schemas"]["FailureReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            409: components["responses"]["Held"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    subscriptionsChecks: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["SubscriptionCheck"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["SubscriptionReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            409: components["responses"]["Held"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    elicitationsWaits: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["CompletionRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Completion"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    pins: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["PinsRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["PinsReply"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    refusals: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RefusalRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Decision"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    revocations: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["RevocationRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": string[];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            502: components["responses"]["ServerFailed"];
            503: components["responses"]["Unavailable"];
        };
    };
    tools: {
        parameters: {
            query?: {
                /** @description The user to list for, where the API key names none. */
                user?: string;
                /** @description Who the program says it is, as JSON. */
                identity?: string;
                /** @description Some servers offer more to a client that they can ask. */
                capabilities?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Tool"][];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            503: components["responses"]["Unavailable"];
        };
    };
    prompts: {
        parameters: {
            query?: {
                /** @description The user to list for, where the API key names none. */
                user?: string;
                /** @description Who the program says it is, as JSON. */
                identity?: string;
                /** @description Some servers offer more to a client that they can ask. */
                capabilities?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Prompt"][];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            503: components["responses"]["Unavailable"];
        };
    };
    resources: {
        parameters: {
            query?: {
                /** @description The user to list for, where the API key names none. */
                user?: string;
                /** @description Who the program says it is, as JSON. */
                identity?: string;
                /** @description Some servers offer more to a client that they can ask. */
                capabilities?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Resource"][];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            503: components["responses"]["Unavailable"];
        };
    };
    templates: {
        parameters: {
            query?: {
                /** @description The user to list for, where the API key names none. */
                user?: string;
                /** @description Who the program says it is, as JSON. */
                identity?: string;
                /** @description Some servers offer more to a client that they can ask. */
                capabilities?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["ResourceTemplate"][];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            503: components["responses"]["Unavailable"];
        };
    };
    servers: {
        parameters: {
            query?: {
                /** @description The user to list for, where the API key names none. */
                user?: string;
                /** @description Who the program says it is, as JSON. */
                identity?: string;
                /** @description Some servers offer more to a client that they can ask. */
                capabilities?: string;
            };
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Server"][];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            503: components["responses"]["Unavailable"];
        };
    };
    holds: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["WaitingHold"][];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            503: components["responses"]["Unavailable"];
        };
    };
    answers: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["AnswerRequest"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Hold"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            503: components["responses"]["Unavailable"];
        };
    };
    approvals: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Approval"][];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            503: components["responses"]["Unavailable"];
        };
    };
    approvalsRevocations: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody: {
            content: {
                "application/json": components["schemas"]["ApprovalRevocation"];
            };
        };
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Approval"];
                };
            };
            400: components["responses"]["BadRequest"];
            401: components["responses"]["Unauthorized"];
            403: components["responses"]["Forbidden"];
            408: components["responses"]["TooSlow"];
            413: components["responses"]["TooLarge"];
            415: components["responses"]["NotJson"];
            429: components["responses"]["TooManyRequests"];
            500: components["responses"]["InternalError"];
            503: components["responses"]["Unavailable"];
        };
    };
    jwks: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["Jwks"];
                };
            };
            403: components["responses"]["Forbidden"];
        };
    };
    openapi: {
        parameters: {
            query?: never;
            header?: never;
            path?: never;
            cookie?: never;
        };
        requestBody?: never;
        responses: {
            /** @description Done. */
            200: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": {
                        [key: string]: unknown;
                    };
                };
            };
            403: components["responses"]["Forbidden"];
        };
    };
}
