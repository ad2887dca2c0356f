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
        post: operations["runs/conversation"];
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
        post: operations["guard/tasks"];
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
        post: operations["guard/instructions"];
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
        post: operations["guard/plans"];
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
        post: operations["guard/arguments"];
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
        post: operations["runs/holds"];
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
        post: operations["runs/waits"];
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
        post: operations["runs/tools"];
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
        post: operations["plan-tool"];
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
         * Approve or deny a held call, in the name and with the groups of the key or token.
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
        post: operations["approvals/revocations"];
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
        /** FailureReply */
        FailureReply: {
            error: components["schemas"]["Failure"];
        };
        /** Failure */
        Failure: {
            /** @description The name of the SDK's error class. */
            type: string;
            message: string;
            /** @default null */
            decision?: components["schemas"]["Decision"] | null;
            /** @default  */
            server?: string;
            /**
             * @default unavailable
             * @enum {unknown}
             */
            kind?: "disconnected" | "http_error" | "input_failed" | "invalid_output" | "malformed_reply" | "overloaded" | "rpc_error" | "timeout" | "too_large" | "tool_changed" | "unavailable" | "unsupported" | "withheld";
            /** @default false */
            sent?: boolean;
            /** @default null */
            code?: number | null;
            /** @default null */
            data?: unknown;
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
            /** @default null */
            rule?: string | null;
            /** @default null */
            hold_id?: string | null;
            /** @default true */
            enforced?: boolean;
        };
        /** JoinRequest */
        JoinRequest: {
            session: components["schemas"]["SessionState"];
            /**
             * @description MCP client capabilities: what a server may ask.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
            /**
             * @description The user's next message holds outside content: do not plan on it.
             * @default false
             */
            message_exposed?: boolean;
        };
        /**
         * SessionState
         * @description A session. Every request carries all of it, so that any replica can serve it.
         */
        SessionState: {
            /**
             * @description Started if it is new. May be left out beside a token or an intent.
             * @default null
             */
            run?: string | null;
            /**
             * @description The token to act under. Left out, the run's current plan.
             * @default null
             */
            token?: string | null;
            /**
             * @description An onplan/intent object, whose token and proof are verified.
             * @default null
             */
            intent?: Record<string, unknown> | null;
            /**
             * @description Any user where the API key names none, and otherwise that user.
             * @default null
             */
            user?: string | null;
            /** @default null */
            identity?: components["schemas"]["Identity"] | null;
            /**
             * @default block
             * @enum {unknown}
             */
            unplanned?: "ask" | "block";
            /** @default false */
            exposed?: boolean;
            /** @default 3600 */
            ttl?: number;
            /**
             * @description Open no hold for a call whose `from` names a step that has not run.
             * @default false
             */
            sources_first?: boolean;
        };
        /**
         * Identity
         * @description Who the program says it is. Each part that is given must be what its API key or access token says.
         */
        Identity: {
            /** @default null */
            agent?: string | null;
            /** @default null */
            tenant?: string | null;
            /** @default null */
            groups?: string[] | null;
            /** @default null */
            scopes?: string[] | null;
        };
        /** RunReply */
        RunReply: {
            run: string;
            plan: components["schemas"]["PlanReply"] | null;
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
            /**
             * @description The input schema of each planned tool, by its real name.
             * @default {}
             */
            schemas?: {
                [key: string]: Record<string, unknown>;
            };
            /**
             * @description What to tell the model that wrote the plan.
             * @default
             */
            message?: string;
            /**
             * @description The pending question, if the plan is an amendment.
             * @default null
             */
            hold_id?: string | null;
        };
        /** PlanRequest */
        PlanRequest: {
            session: components["schemas"]["SessionState"];
            /**
             * @description MCP client capabilities: what a server may ask.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
            /** @description Steps and tool calls, as start_plan takes them. */
            steps: unknown;
            /** @default null */
            goal?: unknown;
            /**
             * @description The sub-agent that the token is for.
             * @default null
             */
            delegate_to?: string | null;
        };
        /** TaskRequest */
        TaskRequest: {
            session: components["schemas"]["SessionState"];
            /**
             * @description MCP client capabilities: what a server may ask.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
            /** @description A program's list of steps, or a model's arguments of declare_plan. */
            steps: unknown;
            /** @default null */
            goal?: unknown;
            /**
             * @description A key for the user's message, such as its digest.
             * @default null
             */
            message?: string | null;
            /**
             * @description From the SDK: what the user's messages name.
             * @default null
             */
            mentioned?: components["schemas"]["Mentioned"] | null;
        };
        /**
         * Mentioned
         * @description Short digests of the addresses, URLs, paths and ids in a text. They tell a person where a target came from.
         */
        Mentioned: {
            /** @default [] */
            digests?: string[];
            /** @default null */
            gap?: ("too_large" | "unseen") | null;
        };
        /** SessionRequest */
        SessionRequest: {
            session: components["schemas"]["SessionState"];
            /**
             * @description MCP client capabilities: what a server may ask.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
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
            tools: Record<string, unknown>[];
        };
        /** EarlierTask */
        EarlierTask: {
            goal: string | null;
            steps: Record<string, unknown>[];
            /** @description How often each step has run, where that is counted. */
            used: number[];
            /** @description The key that the task was started with. */
            message: string | null;
        };
        /**
         * PlannerRequest
         * @description Send it without `answer` first. Then repeat it with each answer of the planner, until the reply has a task.
         */
        PlannerRequest: {
            session: components["schemas"]["SessionState"];
            /**
             * @description MCP client capabilities: what a server may ask.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
            /** @default [] */
            functions?: components["schemas"]["FunctionDefinition"][];
            /**
             * @description The functions' entry under local_tools.
             * @default local
             */
            group?: string;
            /** @description The user's newest message. It is not stored. */
            text: string;
            /**
             * @description The user's earlier messages, oldest first.
             * @default []
             */
            earlier?: string[];
            /**
             * @description Take from `earlier` only what a task of this run was started for.
             * @default true
             */
            only_known?: boolean;
            /**
             * @description False if the message holds outside content.
             * @default true
             */
            trusts_user?: boolean;
            /**
             * @description The planner's arguments of declare_plan, as JSON text.
             * @default null
             */
            answer?: string | null;
            /**
             * @description In place of an answer: why the planner gave none.
             * @default null
             */
            failure?: string | null;
            /**
             * @description How many answers were refused before this one.
             * @default 0
             */
            attempts?: number;
        };
        /**
         * FunctionDefinition
         * @description One of the program's functions, in MCP's form and under the name that a model sees.
         */
        FunctionDefinition: {
            name: string;
            /** @default  */
            description?: string;
            inputSchema: Record<string, unknown>;
            /** @default null */
            outputSchema?: Record<string, unknown> | null;
        };
        /** PlannerReply */
        PlannerReply: {
            /**
             * @description What to ask the planner. Null once the message is dealt with.
             * @default null
             */
            ask?: components["schemas"]["PlannerPrompt"] | null;
            /**
             * @description The task, if the session may start one.
             * @default null
             */
            plan?: components["schemas"]["PlanReply"] | null;
            /**
             * @description What to show the acting model.
             * @default
             */
            text?: string;
            /**
             * @description Why nothing was vouched for.
             * @default null
             */
            problem?: string | null;
        };
        /** PlannerPrompt */
        PlannerPrompt: {
            /** @description One system message and the user's, each with role and content. */
            messages: Record<string, unknown>[];
            /** @description The definitions that the messages quote. */
            tools: Record<string, unknown>[];
            /** @description The one tool to offer the planner: name, description and parameters. */
            plan_tool: Record<string, unknown>;
        };
        /** GuardRequest */
        GuardRequest: {
            session: components["schemas"]["SessionState"];
            /**
             * @description MCP client capabilities: what a server may ask.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
            /** @default [] */
            functions?: components["schemas"]["FunctionDefinition"][];
            /**
             * @description The functions' entry under local_tools.
             * @default local
             */
            group?: string;
        };
        /** GuardInstructions */
        GuardInstructions: {
            /** @description The newest task, in words for the acting model. Empty if there is none. */
            text: string;
            /** @description The newest message got no plan, so its writes are to wait for a person. */
            unplanned: boolean;
        };
        /** GuardPlanRequest */
        GuardPlanRequest: {
            session: components["schemas"]["SessionState"];
            /**
             * @description MCP client capabilities: what a server may ask.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
            /** @default [] */
            functions?: components["schemas"]["FunctionDefinition"][];
            /**
             * @description The functions' entry under local_tools.
             * @default local
             */
            group?: string;
            /** @description A program's list of steps, or a model's arguments of declare_plan. */
            steps: unknown;
            /** @default null */
            goal?: unknown;
        };
        /**
         * GuardPlan
         * @description What to send to /v1/plans.
         */
        GuardPlan: {
            steps: unknown;
            goal: string | null;
        };
        /** GuardArgumentsRequest */
        GuardArgumentsRequest: {
            session: components["schemas"]["SessionState"];
            /**
             * @description MCP client capabilities: what a server may ask.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
            /** @default [] */
            functions?: components["schemas"]["FunctionDefinition"][];
            /**
             * @description The functions' entry under local_tools.
             * @default local
             */
            group?: string;
            /** @description The function's name, without its group. */
            name: string;
            /** @default null */
            args?: unknown;
        };
        /** GuardArguments */
        GuardArguments: {
            /** @description The arguments, converted to the types of the function's schema. */
            args: Record<string, unknown>;
            /** @description Why the schema refuses them, in words for the model. */
            problem: string | null;
        };
        /** WaitRequest */
        WaitRequest: {
            session: components["schemas"]["SessionState"];
            /**
             * @description MCP client capabilities: what a server may ask.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
            hold: string;
            /** @description Seconds to wait for an answer. */
            timeout: number;
        };
        /** HoldState */
        HoldState: {
            /** @enum {unknown} */
            state: "approved" | "asked" | "denied" | "expired" | "pending" | "used";
        };
        /** ToolsRequest */
        ToolsRequest: {
            session: components["schemas"]["SessionState"];
            /**
             * @description MCP client capabilities: what a server may ask.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
            /**
             * @description The model API that the definitions are for.
             * @default mcp
             * @enum {unknown}
             */
            format?: "anthropic" | "gemini" | "mcp" | "openai" | "openai-responses" | "portable";
            /**
             * @description Only the tools that the session's current plan names.
             * @default false
             */
            planned?: boolean;
        };
        /** ToolsReply */
        ToolsReply: {
            /** @description The definitions, as the format's API takes them. */
            tools: Record<string, unknown>[];
            /** @description Which tools are left out, and why. They are for the program's log. */
            warnings: string[];
        };
        /** PlanToolRequest */
        PlanToolRequest: {
            /**
             * @description The model API that the definition is for.
             * @default mcp
             * @enum {unknown}
             */
            format?: "anthropic" | "gemini" | "mcp" | "openai" | "openai-responses" | "portable";
            /**
             * @description A simpler schema, for an API's strict mode.
             * @default false
             */
            strict?: boolean;
        };
        /** CallRequest */
        CallRequest: {
            session: components["schemas"]["SessionState"];
            /**
             * @description MCP client capabilities: what a server may ask.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
            /**
             * @default tool
             * @enum {unknown}
             */
            kind?: "prompt" | "resource" | "tool";
            /** @description server__tool, or a resource's URI. */
            name: string;
            /** @default null */
            args?: unknown;
            /**
             * @description Why the arguments could not be sent as JSON.
             * @default null
             */
            args_problem?: string | null;
            /**
             * @description For a resource, where its URI does not tell.
             * @default null
             */
            server?: string | null;
            /**
             * @description Seconds to wait on a hold.
             * @default 0
             */
            wait?: number;
            /**
             * @description Also taken from the Idempotency-Key header.
             * @default null
             */
            idempotency_key?: string | null;
            /**
             * @description From an input_required result.
             * @default null
             */
            request_state?: string | null;
            /** @default null */
            input_responses?: Record<string, unknown> | null;
            /**
             * @description For an admission: a function of the program runs it, not a server.
             * @default false
             */
            via?: boolean;
            /**
             * @description For an admission: the digest of the program's copy of the definition.
             * @default null
             */
            pin?: string | null;
        };
        /** CallReply */
        CallReply: {
            /** @description The MCP result. With needs_input, repeat the call with answers. */
            result: Record<string, unknown>;
            server: string | null;
            /** @default false */
            needs_input?: boolean;
        };
        /**
         * AdmissionReply
         * @description The call is decided, spent and recorded. Run it once, then send its outcome.
         */
        AdmissionReply: {
            /** @default  */
            ticket?: string;
            /** @default  */
            server?: string;
            /** @default  */
            own_name?: string;
            /** @default  */
            pin?: string;
            /** @default false */
            wants_result?: boolean;
            /**
             * @description Give the agent nothing until the outcome's reply has come.
             * @default false
             */
            checks_result?: boolean;
            /**
             * @description The kinds of value to mask in the result.
             * @default []
             */
            redact?: string[];
            /**
             * @description If the arguments were converted to their schema's types: use these.
             * @default null
             */
            args?: Record<string, unknown> | null;
            /**
             * @description For a repeated idempotency key: run nothing, and use this.
             * @default null
             */
            first_result?: Record<string, unknown> | null;
            /**
             * @description Send it as the call's `_meta['onplan/attestation']`.
             * @default null
             */
            attestation?: string | null;
        };
        /** OutcomeRequest */
        OutcomeRequest: {
            ticket: string;
            /** @enum {unknown} */
            status: "error" | "not_sent" | "ok" | "unknown";
            /**
             * @description Who gave the `result`, `error` or `error_text`, if it is sent as it came. The gateway then does all that an SDK would. With none of the three, it could not be sent, and is withheld.
             * @default null
             */
            raw?: ("function" | "server") | null;
            /**
             * @description With `raw`: as in the admission.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
            /** @default 0 */
            seconds?: number;
            /** @default null */
            result_bytes?: number | null;
            /** @default null */
            error_class?: string | null;
            /**
             * @description The MCP result, if the admission asked for it.
             * @default null
             */
            result?: Record<string, unknown> | null;
            /** @default null */
            error?: components["schemas"]["Failure"] | null;
            /**
             * @description From the SDK. Left out, `result` is searched instead.
             * @default null
             */
            mentioned?: components["schemas"]["Mentioned"] | null;
            /**
             * @description What a function raised, if the admission asked for the result.
             * @default null
             */
            error_text?: string | null;
            /**
             * @description From the SDK: what its detectors found. `result` is searched too.
             * @default {}
             */
            given?: components["schemas"]["Given"];
            /**
             * @description From the SDK: it has masked values in the result.
             * @default false
             */
            masked?: boolean;
            /**
             * @description What the server's sandbox has reported since its last call.
             * @default []
             */
            sandbox?: components["schemas"]["SandboxEvent"][];
        };
        /**
         * Given
         * @description It is false if there is nothing to store.
         */
        Given: {
            /** @default {} */
            labels?: {
                [key: string]: string | null;
            };
            /** @default [] */
            credentials?: string[];
            /** @default false */
            has_more?: boolean;
        };
        /** SandboxEvent */
        SandboxEvent: {
            /** @enum {unknown} */
            event: "sandbox_file_changed" | "sandbox_refused";
            detail: string;
        };
        /**
         * OutcomeReply
         * @description It is empty unless the gateway has changed the result or error. The agent then gets this in its place.
         */
        OutcomeReply: {
            /** @default null */
            result?: Record<string, unknown> | null;
            /** @default null */
            error?: components["schemas"]["Failure"] | null;
            /** @default null */
            error_text?: string | null;
            /** @default false */
            withheld?: boolean;
        };
        /** PinsRequest */
        PinsRequest: {
            /** @description Tools or prompts, as a server listed them. */
            definitions: Record<string, unknown>[];
        };
        /** PinsReply */
        PinsReply: {
            /** @description The digest of each definition, in the same order. */
            pins: string[];
        };
        /** RefusalRequest */
        RefusalRequest: {
            session: components["schemas"]["SessionState"];
            /**
             * @description MCP client capabilities: what a server may ask.
             * @default null
             */
            capabilities?: Record<string, unknown> | null;
            tool: string;
            /** @default null */
            args?: unknown;
            /** @enum {unknown} */
            reason: "denied" | "invalid_arguments" | "not_in_plan";
            /** @description What the model is told. */
            message: string;
        };
        /** RevocationRequest */
        RevocationRequest: {
            /** @description A token, its id, or a run's id. */
            token: string;
        };
        /** AnswerRequest */
        AnswerRequest: {
            hold: string;
            /** @enum {unknown} */
            answer: "approve" | "deny";
            /** @default false */
            plan?: boolean;
            /** @default false */
            tool?: boolean;
            /**
             * @description Also save the standing approval that the hold's `always` describes.
             * @default false
             */
            always?: boolean;
            /** @default null */
            reason?: string | null;
            /**
             * @description The person whose answer this is. It never counts for more than the key.
             * @default null
             */
            by?: string | null;
            /**
             * @description That person's groups. Those count that the key has too.
             * @default []
             */
            groups?: string[];
            /**
             * @description The hold must be this tenant's.
             * @default null
             */
            tenant?: string | null;
        };
        /** ApprovalRevocation */
        ApprovalRevocation: {
            /** @description A standing approval's id. */
            id: string;
        };
    };
    responses: never;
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    "runs/conversation": {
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    "guard/tasks": {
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    "guard/instructions": {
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    "guard/plans": {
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    "guard/arguments": {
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    "runs/holds": {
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
                    "application/json": Record<string, unknown>[];
                };
            };
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    "runs/waits": {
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    "runs/tools": {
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    "plan-tool": {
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
                    "application/json": Record<string, unknown>;
                };
            };
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    checks: {
        parameters: {
            query?: never;
            header?: never;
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    calls: {
        parameters: {
            query?: never;
            header?: never;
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    admissions: {
        parameters: {
            query?: never;
            header?: never;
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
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
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    tools: {
        parameters: {
            query?: {
                /** @description The user to list for, where the API key names none. */
                user?: string;
                /** @description An Identity as JSON: who the program says it is. It must agree with the API key. */
                identity?: string;
                /** @description MCP client capabilities as JSON. Some servers offer more to a client that they can ask. */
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
                    "application/json": Record<string, unknown>[];
                };
            };
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    prompts: {
        parameters: {
            query?: {
                /** @description The user to list for, where the API key names none. */
                user?: string;
                /** @description An Identity as JSON: who the program says it is. It must agree with the API key. */
                identity?: string;
                /** @description MCP client capabilities as JSON. Some servers offer more to a client that they can ask. */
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
                    "application/json": Record<string, unknown>[];
                };
            };
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    resources: {
        parameters: {
            query?: {
                /** @description The user to list for, where the API key names none. */
                user?: string;
                /** @description An Identity as JSON: who the program says it is. It must agree with the API key. */
                identity?: string;
                /** @description MCP client capabilities as JSON. Some servers offer more to a client that they can ask. */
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
                    "application/json": Record<string, unknown>[];
                };
            };
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    templates: {
        parameters: {
            query?: {
                /** @description The user to list for, where the API key names none. */
                user?: string;
                /** @description An Identity as JSON: who the program says it is. It must agree with the API key. */
                identity?: string;
                /** @description MCP client capabilities as JSON. Some servers offer more to a client that they can ask. */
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
                    "application/json": Record<string, unknown>[];
                };
            };
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    servers: {
        parameters: {
            query?: {
                /** @description The user to list for, where the API key names none. */
                user?: string;
                /** @description An Identity as JSON: who the program says it is. It must agree with the API key. */
                identity?: string;
                /** @description MCP client capabilities as JSON. Some servers offer more to a client that they can ask. */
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
                    "application/json": Record<string, unknown>[];
                };
            };
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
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
                    "application/json": Record<string, unknown>[];
                };
            };
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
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
                    "application/json": Record<string, unknown>;
                };
            };
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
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
                    "application/json": Record<string, unknown>[];
                };
            };
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
    "approvals/revocations": {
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
                    "application/json": Record<string, unknown>;
                };
            };
            /** @description 400 a wrong request, 401 no valid key or token, 403 a blocked call, the wrong role or too few scopes, 409 a held call, 422 an invalid plan, 429 too many requests, 502 a server failed, 503 the state or the token issuer is away. */
            default: {
                headers: {
                    [name: string]: unknown;
                };
                content: {
                    "application/json": components["schemas"]["FailureReply"];
                };
            };
        };
    };
}
