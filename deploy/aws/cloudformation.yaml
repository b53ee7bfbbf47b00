AWSTemplateFormatVersion: "2010-09-09"
Description: Tenure's IAM role, its interruption queue and a role for its nodes, for one EKS cluster

Parameters:
  ClusterName:
    Type: String
    Description: The EKS cluster's name
    AllowedPattern: "[0-9A-Za-z][A-Za-z0-9_-]{0,99}"
  Access:
    Type: String
    Description: Observe can change nothing. Enforce can reboot, replace and terminate the cluster's instances.
    AllowedValues: [Observe, Enforce]
    Default: Observe
  MakeNodeRole:
    Type: String
    Description: >-
      Whether to make a role and an instance profile for the nodes of ec2 pools. WithoutAccessEntry is for a cluster that uses only aws-auth.
      With neither this nor NodeRoleArn, Tenure launches nothing outside a group.
    AllowedValues: [None, WithAccessEntry, WithoutAccessEntry]
    Default: None
  NodeCniPolicy:
    Type: String
    Description: The rights that the role of MakeNodeRole gives the VPC CNI. None suits a CNI that has a role of its own, or needs none.
    AllowedValues: [IPv4, IPv6, None]
    Default: IPv4
  NodeRoleArn:
    Type: String
    Description: Roles of your own for the nodes of ec2 pools, with commas and no spaces between their ARNs. A * stands for any text.
    AllowedPattern: '[^\s"]*'
    Default: ""
  ImageParameters:
    Type: String
    Description: The SSM parameters of your own in which pools may look up an image. A * stands for any text.
    AllowedPattern: "/[A-Za-z0-9_./*-]+"
    Default: /tenure/images/*
  Identity:
    Type: String
    Description: PodIdentity makes a role for Tenure's service account. None makes only the policies, for a role of your own (IRSA).
    AllowedValues: [PodIdentity, None]
    Default: PodIdentity
  Namespace:
    Type: String
    Description: The namespace that the controller runs in
    Default: tenure
  ServiceAccount:
    Type: String
    Description: The controller's service account
    Default: tenure

Conditions:
  Enforces:
    Fn::Equals: [{Ref: Access}, Enforce]
  MakesNodeRole:
    Fn::Not: [{Fn::Equals: [{Ref: MakeNodeRole}, None]}]
  MakesAccessEntry:
    Fn::Equals: [{Ref: MakeNodeRole}, WithAccessEntry]
  NamesNodeRoles:
    Fn::Not: [{Fn::Equals: [{Ref: NodeRoleArn}, ""]}]
  CniUsesIPv4:
    Fn::Equals: [{Ref: NodeCniPolicy}, IPv4]
  CniUsesIPv6:
    Fn::Equals: [{Ref: NodeCniPolicy}, IPv6]
  Launches:
    Fn::And:
      - Condition: Enforces
      - Fn::Or: [{Condition: MakesNodeRole}, {Condition: NamesNodeRoles}]
  MakesRole:
    Fn::Equals: [{Ref: Identity}, PodIdentity]

# The policies are JSON text because CloudFormation substitutes only in values,
# and the cluster's name is part of a condition's key.
Resources:
  ObservePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Fn::Sub: |
          {"Version": "2012-10-17", "Statement": [
            {"Sid": "ReadTheRegion", "Effect": "Allow",
             "Action": ["autoscaling:DescribeAutoScalingGroups", "autoscaling:DescribeInstanceRefreshes",
                        "autoscaling:DescribeLifecycleHooks", "autoscaling:DescribeScalingActivities",
                        "ec2:DescribeAvailabilityZones", "ec2:DescribeCapacityReservations",
                        "ec2:DescribeImages", "ec2:DescribeInstances", "ec2:DescribeInstanceStatus",
                        "ec2:DescribeInstanceTypeOfferings", "ec2:DescribeInstanceTypes", "ec2:DescribeLaunchTemplates",
                        "ec2:DescribeLaunchTemplateVersions",
                        "ec2:DescribeSecurityGroups", "ec2:DescribeSpotPriceHistory", "ec2:DescribeSubnets"],
             "Resource": ["*"],
             "Condition": {"StringEquals": {"aws:RequestedRegion": "${AWS::Region}"}}},
            {"Sid": "ReadPrices", "Effect": "Allow",
             "Action": ["pricing:GetProducts"],
             "Resource": ["*"]},
            {"Sid": "ReadImageParameters", "Effect": "Allow",
             "Action": ["ssm:GetParameters"],
             "Resource": ["arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/eks/optimized-ami/*",
                          "arn:${AWS::Partition}:ssm:${AWS::Region}::parameter/aws/service/bottlerocket/*",
                          "arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter${ImageParameters}"]},
            {"Sid": "ReadTheCluster", "Effect": "Allow",
             "Action": ["eks:DescribeCluster", "eks:DescribeNodegroup"],
             "Resource": ["arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}",
                          "arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:nodegroup/${ClusterName}/*"]},
            {"Sid": "ReadZonalShifts", "Effect": "Allow",
             "Action": ["arc-zonal-shift:GetManagedResource"],
             "Resource": ["*"],
             "Condition": {"StringEquals": {"arc-zonal-shift:ResourceIdentifier": "arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:cluster/${ClusterName}"}}},
            {"Sid": "HearInterruptions", "Effect": "Allow",
             "Action": ["sqs:ChangeMessageVisibility", "sqs:DeleteMessage", "sqs:GetQueueUrl", "sqs:ReceiveMessage"],
             "Resource": ["${Queue.Arn}"]}
          ]}

  RetirePolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: Enforces
    Properties:
      PolicyDocument:
        Fn::Sub: |
          {"Version": "2012-10-17", "Statement": [
            {"Sid": "RetireTheClustersInstances", "Effect": "Allow",
             "Action": ["ec2:RebootInstances", "ec2:TerminateInstances"],
             "Resource": ["arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*"],
             "Condition": {"StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned"}}},
            {"Sid": "ResizeTheClustersGroups", "Effect": "Allow",
             "Action": ["autoscaling:CompleteLifecycleAction", "autoscaling:SetDesiredCapacity", "autoscaling:TerminateInstanceInAutoScalingGroup"],
             "Resource": ["arn:${AWS::Partition}:autoscaling:${AWS::Region}:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/*"],
             "Condition": {"StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned"}}},
            {"Sid": "ClaimNewMembers", "Effect": "Allow",
             "Action": ["ec2:CreateTags"],
             "Resource": ["arn:${AWS::Partition}:ec2:${AWS::Region}:${AWS::AccountId}:instance/*"],
             "Condition": {"StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned"},
                           "ForAllValues:StringEquals": {"aws:TagKeys": ["tenure.sh/claimed-by"]}}}
          ]}

  LaunchPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: Launches
    Properties:
      PolicyDocument:
        Fn::Sub:
        - |
          {"Version": "2012-10-17", "Statement": [
            {"Sid": "MakeOnlyWhatIsTagged", "Effect": "Allow",
             "Action": ["ec2:CreateFleet", "ec2:CreateLaunchTemplate", "ec2:RunInstances"],
             "Resource": ["arn:${AWS::Partition}:ec2:${AWS::Region}:*:fleet/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:instance/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:launch-template/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:network-interface/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:volume/*"],
             "Condition": {"StringEquals": {"aws:RequestTag/kubernetes.io/cluster/${ClusterName}": "owned"},
                           "StringLike": {"aws:RequestTag/tenure.sh/pool": "*"}}},
            {"Sid": "TagOnlyWhileMaking", "Effect": "Allow",
             "Action": ["ec2:CreateTags"],
             "Resource": ["arn:${AWS::Partition}:ec2:${AWS::Region}:*:*/*"],
             "Condition": {"StringEquals": {"aws:RequestTag/kubernetes.io/cluster/${ClusterName}": "owned",
                                            "ec2:CreateAction": ["CreateFleet", "CreateLaunchTemplate", "RunInstances"]}}},
            {"Sid": "UseAndDeleteOwnTemplates", "Effect": "Allow",
             "Action": ["ec2:CreateFleet", "ec2:DeleteLaunchTemplate", "ec2:RunInstances"],
             "Resource": ["arn:${AWS::Partition}:ec2:${AWS::Region}:*:launch-template/*"],
             "Condition": {"StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned"},
                           "StringLike": {"aws:ResourceTag/tenure.sh/pool": "*"}}},
            {"Sid": "UseWhatAPoolSelects", "Effect": "Allow",
             "Action": ["ec2:CreateFleet", "ec2:RunInstances"],
             "Resource": ["arn:${AWS::Partition}:ec2:${AWS::Region}::image/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}::snapshot/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:capacity-reservation/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:security-group/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:spot-instances-request/*",
                          "arn:${AWS::Partition}:ec2:${AWS::Region}:*:subnet/*"]},
            {"Sid": "ReadOwnProfiles", "Effect": "Allow",
             "Action": ["iam:GetInstanceProfile"],
             "Resource": ["arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/tenure-*"]},
            {"Sid": "MakeOnlyTaggedProfiles", "Effect": "Allow",
             "Action": ["iam:CreateInstanceProfile", "iam:TagInstanceProfile"],
             "Resource": ["arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/tenure-*"],
             "Condition": {"StringEquals": {"aws:RequestTag/kubernetes.io/cluster/${ClusterName}": "owned"}}},
            {"Sid": "FillOwnProfiles", "Effect": "Allow",
             "Action": ["iam:AddRoleToInstanceProfile"],
             "Resource": ["arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/tenure-*"],
             "Condition": {"StringEquals": {"aws:ResourceTag/kubernetes.io/cluster/${ClusterName}": "owned"}}},
            {"Sid": "GiveNodesTheirRole", "Effect": "Allow",
             "Action": ["iam:PassRole"],
             "Resource": ["${NodeRoles}"],
             "Condition": {"StringEquals": {"iam:PassedToService": ["ec2.amazonaws.com", "ec2.amazonaws.com.cn"]}}}
          ]}
        - NodeRoles:
            Fn::Join:
              - '", "'
              - - Fn::If: [MakesNodeRole, {Fn::GetAtt: [NodeRole, Arn]}, {Ref: "AWS::NoValue"}]
                # A role's name may hold a comma, so only one before an ARN separates.
                - Fn::If: [NamesNodeRoles, {Fn::Join: ['", "arn:', {Fn::Split: [",arn:", {Ref: NodeRoleArn}]}]}, {Ref: "AWS::NoValue"}]

  # For whoever runs tenure doctor, beside ObservePolicy. The controller needs none of it.
  DoctorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Fn::Sub: |
          {"Version": "2012-10-17", "Statement": [
            {"Sid": "ReadRolesAndRules", "Effect": "Allow",
             "Action": ["events:DescribeRule", "events:ListRuleNamesByTarget", "iam:GetInstanceProfile", "iam:GetRole", "sts:GetCallerIdentity"],
             "Resource": ["*"]},
            {"Sid": "ReadAccessEntries", "Effect": "Allow",
             "Action": ["eks:DescribeAccessEntry"],
             "Resource": ["arn:${AWS::Partition}:eks:${AWS::Region}:${AWS::AccountId}:access-entry/${ClusterName}/*"]},
            {"Sid": "ReadTheQueuesSettings", "Effect": "Allow",
             "Action": ["sqs:GetQueueAttributes"],
             "Resource": ["${Queue.Arn}"]}
          ]}

  Role:
    Type: AWS::IAM::Role
    Condition: MakesRole
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: pods.eks.amazonaws.com}
            Action: ["sts:AssumeRole", "sts:TagSession"]
            Condition:
              StringEquals:
                aws:RequestTag/eks-cluster-name: {Ref: ClusterName}
      ManagedPolicyArns:
        - Ref: ObservePolicy
        - Fn::If: [Enforces, {Ref: RetirePolicy}, {Ref: "AWS::NoValue"}]
        - Fn::If: [Launches, {Ref: LaunchPolicy}, {Ref: "AWS::NoValue"}]

  PodIdentity:
    Type: AWS::EKS::PodIdentityAssociation
    Condition: MakesRole
    Properties:
      ClusterName: {Ref: ClusterName}
      Namespace: {Ref: Namespace}
      ServiceAccount: {Ref: ServiceAccount}
      RoleArn: {Fn::GetAtt: [Role, Arn]}

  # Running nodes need these three, so no update or deletion of the stack removes them.
  NodeRole:
    Type: AWS::IAM::Role
    Condition: MakesNodeRole
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: {Fn::Sub: "ec2.${AWS::URLSuffix}"}}
            Action: sts:AssumeRole
      ManagedPolicyArns:
        - Fn::Sub: arn:${AWS::Partition}:iam::aws:policy/AmazonEKSWorkerNodePolicy
        - Fn::Sub: arn:${AWS::Partition}:iam::aws:policy/AmazonEC2ContainerRegistryPullOnly
        - Fn::If: [CniUsesIPv4, {Fn::Sub: "arn:${AWS::Partition}:iam::aws:policy/AmazonEKS_CNI_Policy"}, {Ref: "AWS::NoValue"}]
      # AWS has no managed policy for the CNI on IPv6.
      Policies:
        Fn::If:
          - CniUsesIPv6
          - - PolicyName: cni-ipv6
              PolicyDocument:
                Version: "2012-10-17"
                Statement:
                  - Effect: Allow
                    Action: ["ec2:AssignIpv6Addresses", "ec2:DescribeInstances", "ec2:DescribeInstanceTypes", "ec2:DescribeNetworkInterfaces",
                             "ec2:DescribeSecurityGroups", "ec2:DescribeSubnets", "ec2:DescribeTags"]
                    Resource: "*"
                  - Effect: Allow
                    Action: ec2:CreateTags
                    Resource: {Fn::Sub: "arn:${AWS::Partition}:ec2:*:*:network-interface/*"}
          - Ref: AWS::NoValue

  NodeInstanceProfile:
    Type: AWS::IAM::InstanceProfile
    Condition: MakesNodeRole
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Roles: [{Ref: NodeRole}]

  NodeAccessEntry:
    Type: AWS::EKS::AccessEntry
    Condition: MakesAccessEntry
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      ClusterName: {Ref: ClusterName}
      PrincipalArn: {Fn::GetAtt: [NodeRole, Arn]}
      Type: EC2_LINUX

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      # What an older message could tell, Tenure learns by asking EC2.
      MessageRetentionPeriod: 300
      SqsManagedSseEnabled: true

  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [{Ref: Queue}]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # A message can end a node, so only this rule may send one.
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: {Fn::GetAtt: [Queue, Arn]}
            Condition:
              ArnEquals:
                aws:SourceArn: {Fn::GetAtt: [InstanceRule, Arn]}

  InstanceRule:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        source: [aws.ec2]
        detail-type:
          - EC2 Spot Instance Interruption Warning
          - EC2 Capacity Reservation Instance Interruption Warning
          - EC2 Instance Rebalance Recommendation
          - EC2 Instance State-change Notification
      Targets: [{Id: Tenure, Arn: {Fn::GetAtt: [Queue, Arn]}}]

Outputs:
  InterruptionQueue:
    Description: The value for --interruption-queue
    Value: {Ref: Queue}
  NodeInstanceProfile:
    Condition: MakesNodeRole
    Description: The value for an ec2 pool's providerConfig.instanceProfile
    Value: {Ref: NodeInstanceProfile}
  NodeRole:
    Condition: MakesNodeRole
    Description: The ARN of the nodes' role, for aws-auth or a pool's providerConfig.role
    Value: {Fn::GetAtt: [NodeRole, Arn]}
  NodeAccessEntry:
    Condition: MakesAccessEntry
    Value: {Fn::GetAtt: [NodeAccessEntry, AccessEntryArn]}
  ObservePolicyArn:
    Value: {Ref: ObservePolicy}
  DoctorPolicyArn:
    Description: For whoever runs tenure doctor, with ObservePolicyArn
    Value: {Ref: DoctorPolicy}
  RetirePolicyArn:
    Condition: Enforces
    Value: {Ref: RetirePolicy}
  LaunchPolicyArn:
    Condition: Launches
    Value: {Ref: LaunchPolicy}
