display_information:
  name: askwell
  description: Answers your team's data questions, and shows its SQL
  background_color: "#1d3b53"
features:
  bot_user:
    display_name: askwell
    always_online: true
  app_home:
    home_tab_enabled: true
    messages_tab_enabled: true
    messages_tab_read_only_enabled: false
  agent_view:
    agent_description: Ask about your team's data in plain words. askwell answers from the warehouse, and shows its SQL.
    suggested_prompts:
      - title: What can I ask?
        message: What can I ask?
  shortcuts:
    - name: Fix this SQL
      type: message
      callback_id: fix
      description: Repair the query in this message
  slash_commands:
    - command: /define
      description: Teach askwell a term, or look one up
      usage_hint: active customer = ordered in the last 90 days
      should_escape: false
    - command: /fix
      description: Repair a SQL query
      usage_hint: the query, and its error if you have one
      should_escape: false
oauth_config:
  scopes:
    bot:
      - app_mentions:read
      - assistant:write
      - channels:history
      - channels:read
      - chat:write
      - commands
      - files:read
      - files:write
      - groups:history
      - groups:read
      - im:history
      - im:write
      - mpim:history
      - mpim:read
      - usergroups:read
      - users:read
      - users:read.email
settings:
  socket_mode_enabled: true
  interactivity:
    is_enabled: true
  event_subscriptions:
    bot_events:
      - agent_session_stopped
      - app_home_opened
      - app_mention
      - message.channels
      - message.groups
      - message.im
      - message.mpim
  org_deploy_enabled: false
  token_rotation_enabled: false
