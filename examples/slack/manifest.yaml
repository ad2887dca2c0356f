display_information:
  name: onplan
features:
  bot_user:
    display_name: onplan
oauth_config:
  scopes:
    bot: [chat:write, users:read, users:read.email, usergroups:read]
settings:
  interactivity:
    is_enabled: true
    request_url: https://bot.example.com/slack/events
